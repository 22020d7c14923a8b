// Finds a call of AL2's bootstrap script whose arguments can be read without running anything.
import { codeOf, textOf, type Line } from './parts.ts';

export const BOOTSTRAP = '/etc/eks/bootstrap.sh';

export interface Word {
  line: number;
  /** Without its quotes. Undefined where a variable gives some of it. */
  text: string | undefined;
}

export interface BootstrapCall {
  line: number;
  words: Word[];
  /** The script without the call. */
  rest: Line[];
}

/** `doubt` completes "the call is not translated, because". */
export interface DoubtfulCall {
  line: number;
  doubt: string;
}

const CALL = /^\s*(?:(?:sudo|exec|(?:\/bin\/)?bash)\s+)?\/etc\/eks\/bootstrap\.sh(?=\s|$)/;
const GOES_ON = /(?:\\|&&|\|)$/;
/** These may end the script before the call, or set the variables from which bootstrap.sh takes its defaults. */
const UNSETTLES =
  /(?:^|[\s;&|(])(?:exit(?! +[1-9])|source|eval|set +-\w*a\w*|set +-o +allexport|KUBELET_EXTRA_ARGS|export\b.*\b(?:DNS_CLUSTER_IP|LOCAL_DISKS|CONTAINERD_CONFIG_FILE|USE_MAX_PODS|PAUSE_CONTAINER_\w+))(?![\w./-])|^\s*\.\s/;

/**
 * Only a script's last command is read. No `fi`, `done` or `}` follows that, so it runs once and on no condition, and
 * nothing after it counts on a running kubelet, which AL2023 starts only when the script has ended.
 */
export function findBootstrapCall(script: Line[]): BootstrapCall | DoubtfulCall | undefined {
  const start = script.findLastIndex(({ text }) => CALL.test(text));
  const line = script[start]?.number;
  if (line === undefined) return undefined;
  const before = script.slice(0, start);
  const earlier = codeOf(before);
  if (GOES_ON.test(earlier.at(-1)?.text.trimEnd() ?? '')) return { line, doubt: 'it depends on the line before it' };
  const unsettling = earlier.find(({ text }) => UNSETTLES.test(text));
  if (unsettling) return { line, doubt: `line ${unsettling.number} may skip it, or change what it does` };

  const read = readWords(textOf(script.slice(start)).replaceAll('\r', '').replace(CALL, ''), line, earlier);
  if (!read) return { line, doubt: 'the shell works out its arguments, or it is joined to another command' };
  const after = script.filter(({ number }) => number > read.lastLine);
  const [next] = codeOf(after);
  if (next) return { line, doubt: `line ${next.number} runs after it, and on AL2023 would run before the kubelet` };
  return { line, words: read.words, rest: [...before, ...after] };
}

const VARIABLE = /\$(?:\{[A-Za-z_]\w*\}|[A-Za-z_]\w*)/;
/** The pieces of a command that mean the same wherever they stand. Anything else ends the reading. */
const PIECE = new RegExp(
  [
    /(?<gap>[ \t]+)/,
    /(?<joint>\\\n)/,
    /(?<plain>[\w@%+=:,./-]+)/,
    /'(?<single>[^']*)'/,
    /"(?<double>(?:[^"\\`$]|\\\n)*)"/,
    new RegExp(`"(?:[^"\\\\\`$]|${VARIABLE.source}(?!\\w))*"`),
    new RegExp(`(?<bare>${VARIABLE.source})`),
  ]
    .map(({ source }) => source)
    .join('|'),
  'y',
);

/** The words of one simple command, and the line on which it ends. */
function readWords(
  source: string,
  firstLine: number,
  earlier: Line[],
): { words: Word[]; lastLine: number } | undefined {
  const words: Word[] = [];
  let [line, at] = [firstLine, 0];
  let word: Word | undefined;
  for (const { 0: piece, groups = {} } of source.matchAll(new RegExp(PIECE, 'gy'))) {
    if (groups.bare && !isOneWord(groups.bare, earlier)) return undefined;
    if (groups.gap) word = undefined;
    else if (!groups.joint) word = extended(words, word ?? { line, text: '' }, groups);
    line += piece.split('\n').length - 1;
    at += piece.length;
  }
  // A `#` starts a comment only at the start of a word.
  return (word ? /^(\n|$)/ : /^(\n|#|$)/).test(source.slice(at)) ? { words, lastLine: line } : undefined;
}

function extended(words: Word[], word: Word, { plain, single, double }: Partial<Record<string, string>>): Word {
  if (words.at(-1) !== word) words.push(word);
  const text = plain ?? single ?? double?.replaceAll('\\\n', '');
  word.text = word.text === undefined || text === undefined ? undefined : word.text + text;
  return word;
}

/** A variable without quotes may become several arguments, or none, unless the script sets it once to plain text. */
function isOneWord(variable: string, earlier: Line[]): boolean {
  const name = variable.replace(/[${}]/g, '');
  const [only, second] = earlier.filter(({ text }) => new RegExp(`(?<![\\w$\\{])${name}\\b`).test(text));
  return !second && new RegExp(`^(export )?${name}=(["']?)[\\w+=:./-]+\\2$`).test(only?.text.trimEnd() ?? '');
}

/** Whether a script does nothing that outlasts it. */
export function isIdle(script: Line[]): boolean {
  const idle = /^\s*(?:set(?: +[-+]?[a-z]+)+|(?:export )?\w+=(["']?)[\w+=:./-]*\1)\s*$/;
  return codeOf(script).every(({ text }) => idle.test(text));
}
