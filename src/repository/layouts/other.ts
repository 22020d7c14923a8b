import { findValues } from '../../karpenter/values/index.ts';
import { valueOf } from '../../karpenter/values/tree.ts';
import { valueAt } from '../../lib/json.ts';
import type { Checkout } from '../checkout.ts';
import { documentsMatching } from '../place.ts';

/** An install that is only reported. */
export interface ReportedInstall {
  layout: string;
  file: string;
  line: number;
  version: string | undefined;
  reason: string;
}

interface Sign {
  layout: string;
  file: RegExp;
  line: RegExp;
  reason: string;
  /** No layout explains it, so it counts even in a file that holds an install. */
  isAlwaysNew?: true;
}

export const PROSE =
  /\.(md|mdx|rst|adoc|txt|html|svg|ipynb|log|drawio|tfstate|backup)(\.gotmpl)?$|(^|\/)(LICENSE|NOTICE|CHANGELOG)[^/]*$/i;
const COMMENT = /^\s*(#|\/\/|\*|\/\*)/;
const ADDRESS = /public\.ecr\.aws\/karpenter|charts\.karpenter\.sh/;
const VERSION = /(?<![\w.])v?([01]\.\d{1,2}\.\d{1,2})(?![\d.])/;
const NAMED_PIN = /karpenter[\w.-]{0,20}(version|revision|tag)["']?\s*[:=].{0,60}\d\.\d+\.\d/i;

/** The first that fits a file names it. */
const SIGNS: readonly Sign[] = [
  {
    layout: 'vendored-chart',
    file: /(^|\/)Chart\.yaml$/,
    line: /^home:.*karpenter\.sh/,
    reason: 'it is a copy of the chart, which has to be replaced as a whole',
  },
  {
    layout: 'manifests',
    file: /\.(ya?ml|json)$/,
    line: /image"?:.*\/karpenter\/controller:/,
    reason: 'it is rendered from the chart, and has to be rendered again',
  },
  {
    layout: 'script',
    file: /./,
    line: /\bhelm\s+(upgrade|install|template)\b(?=.{0,300}[\s/]karpenter(-crd)?[\s"'])/,
    reason: 'a script runs Helm',
    isAlwaysNew: true,
  },
  {
    layout: 'code',
    file: /\.([cm]?[jt]s|py|go|java|cs|rb|jsonnet|libsonnet|cue|nix)$/,
    line: ADDRESS,
    reason: 'a program declares it',
  },
  {
    layout: 'other',
    file: /\.ya?ml$/,
    line: /^\s*karpenter:\s*\n(\s.*\n){0,4}?\s+(targetRevision|version|chartVersion):.*\d\.\d+\.\d/,
    reason: 'it pins Karpenter for a chart or a tool that is not in this checkout',
  },
  {
    layout: 'other',
    file: /\.(ya?ml|tpl|gotmpl|j2)$/,
    line: /^[\s-]*chart(Name)?:\s*["']?(\S*\/)?karpenter["']?\s*\n/,
    reason: 'it is a template or an object that is not known',
  },
  { layout: 'other', file: /./, line: NAMED_PIN, reason: 'it pins Karpenter in a way that is not known' },
  {
    layout: 'other',
    file: /./,
    line: /githubusercontent\.com\/aws\/karpenter[\w-]*\/(refs\/tags\/)?v\d\S{0,200}(crds\/|cloudformation)/,
    reason: "it takes Karpenter's CRDs or its IAM template from the address of one release",
    isAlwaysNew: true,
  },
];

/** Looks through the files that no layout explains, so that nothing is missed in silence. */
export function reportedInstallsIn(checkout: Checkout, explained: ReadonlySet<string>): ReportedInstall[] {
  const files = checkout.mentioning.filter((file) => !PROSE.test(file));
  const reported = files.flatMap((file) => {
    const signs = SIGNS.filter((sign) => sign.file.test(file) && (sign.isAlwaysNew ?? !explained.has(file)));
    return reportedInstallIn(file, checkout.read(file), signs) ?? [];
  });
  const seen = new Set([...explained, ...reported.map(({ file }) => file)]);
  const copies = reported
    .filter(({ layout }) => layout === 'vendored-chart')
    .map(({ file }) => file.replace(/Chart\.yaml$/, ''));
  const isNew = (file: string): boolean => !seen.has(file) && !copies.some((folder) => file.startsWith(folder));
  for (const file of files.filter(isNew)) noteMention(checkout, file);
  for (const document of documentsMatching(checkout, /^settings:|^karpenter:/m).filter(({ file }) => isNew(file))) {
    const [path] = findValues(document.map);
    const settings = path && valueOf(valueAt(document.value, path), 'settings');
    if (!path || !(valueOf(settings, 'clusterName') ?? valueOf(settings, 'aws'))) continue;
    const reason = "It looks like values of Karpenter's chart, but no install that was found reads it.";
    checkout.noteUnread({ file: document.file, line: document.at(...path).line, reason });
  }
  return reported.filter(
    ({ file, layout }) => layout === 'vendored-chart' || !copies.some((folder) => file.startsWith(folder)),
  );
}

function codeLines(text: string): string[] {
  return text.split('\n').map((line) => (COMMENT.test(line) ? '' : line.slice(0, 1000)));
}

function reportedInstallIn(file: string, text: string, signs: Sign[]): ReportedInstall | undefined {
  const lines = codeLines(text);
  const windowAt = (index: number): string =>
    lines
      .slice(index, index + 6)
      .join('\n')
      .replaceAll('\\\n', ' ');
  for (const { layout, reason, ...sign } of signs) {
    const isAt = (line: string, index: number): boolean => {
      const match = /karpenter|helm/i.test(line) ? sign.line.exec(windowAt(index)) : null;
      return match !== null && match.index < line.length;
    };
    const index = lines.findIndex(isAt);
    if (index < 0) continue;
    const isOwnFile = /karpenter/i.test(file) && ['vendored-chart', 'code', 'script'].includes(layout);
    const pin = lines.find((line) => NAMED_PIN.test(line) || (isOwnFile && /^(const )?version\s*[:=].*\d/i.test(line)));
    const version = VERSION.exec(pin ?? '')?.[1] ?? VERSION.exec(windowAt(index))?.[1];
    return { layout, file, line: index + 1, version, reason };
  }
  return undefined;
}

function noteMention(checkout: Checkout, file: string): void {
  const sign =
    /public\.ecr\.aws\/karpenter|charts\.karpenter\.sh|\bchart\w*["']?\s*[:=].{0,80}\bkarpenter(-crd)?["',]*\s*$|enable_karpenter\s*=\s*true/i;
  const index = codeLines(checkout.read(file)).findIndex(
    (line, at, lines) => sign.test(line) || /^karpenter:\s+enabled:\s*true/.test(`${line} ${lines[at + 1]}`),
  );
  if (index < 0 || checkout.unread.some((unread) => unread.file === file)) return;
  checkout.noteUnread({
    file,
    line: index + 1,
    reason: "It names Karpenter's chart or registry, or turns Karpenter on, but no install was recognised in it.",
  });
}
