// AL2's user data for AL2023. It rewrites only what is certain, and names the rest by its line.
import type { JsonObject } from '../../../lib/json.ts';
import type { ChangeNote, Translation } from '../translation.ts';
import { translateArguments } from './bootstrap-arguments.ts';
import { BOOTSTRAP, findBootstrapCall, isIdle } from './bootstrap-call.ts';
import { codeOf, NODE_CONFIG, readsAsNodeConfig, readUserData, SHELL_SCRIPT, textOf, writeUserData } from './parts.ts';
import type { Part, UserData } from './parts.ts';

/** EC2's own limit, which Karpenter's part must also fit in. */
const MAX_BYTES = 16_384;

const IN_NODE_CONFIG = 'Use spec.kubelet, or kubelet.config in a NodeConfig';
/** What AL2023 lacks or ignores, and what takes its place. */
const GONE: [name: string, remedy: string][] = [
  [BOOTSTRAP, 'only fails on AL2023. Use spec.kubelet, or a NodeConfig'],
  ['kubelet-config.json', `is not on AL2023. ${IN_NODE_CONFIG}`],
  ['10-kubelet-args.conf', `is not on AL2023. ${IN_NODE_CONFIG}`],
  ['30-kubelet-extra-args.conf', `is not on AL2023. ${IN_NODE_CONFIG}`],
  ['KUBELET_EXTRA_ARGS', `is not read on AL2023. ${IN_NODE_CONFIG}`],
  ['/etc/eks/containerd/', 'is not on AL2023. Use containerd.config in a NodeConfig'],
  ['amazon-linux-extras', 'is not on AL2023. Install the package with dnf'],
  ['epel-release', 'does not work on AL2023, which has no EPEL'],
];
/** A script that asks which system it is on may well have a branch for each. */
const KNOWS_BOTH = /\/etc\/(os|system)-release|\bnodeadm\b/;

const note = (kind: ChangeNote['kind'], line: number | undefined, text: string): ChangeNote => ({
  kind,
  field: 'userData',
  line,
  text,
});

export function userDataForAl2023(spec: JsonObject, text: string): Translation {
  const refused = (line: number | undefined, why: string): Translation => ({
    spec,
    notes: [note('Refused', line, why)],
  });
  if (Buffer.byteLength(text) > MAX_BYTES) return refused(undefined, "it is longer than EC2's limit of 16 KiB");
  const userData = readUserData(text);
  if (!userData)
    return refused(1, 'it is not a whole MIME archive, with a boundary, headers for each part and a closing line');
  if (isUndeclared(userData)) {
    return refused(
      1,
      'AL2 takes it for a script, and AL2023 for a NodeConfig. Make it a MIME part that names its type',
    );
  }
  const rewritten = withoutBootstrapCall(spec, userData);
  const named = new Set(rewritten.notes.filter(({ kind }) => kind !== 'Translated').map(({ line }) => line));
  const notes = [...rewritten.notes, ...rewritten.parts.flatMap(notesOn).filter(({ line }) => !named.has(line))];
  const result = writeUserData({ ...userData, parts: rewritten.parts }, rewritten.nodeConfig);
  if (rewritten.parts !== userData.parts) return { spec: { ...rewritten.spec, userData: result }, notes };
  // Karpenter does not read the user data of a Custom class.
  if (result === text || spec.amiFamily === 'Custom') return { spec, notes };
  const wrapped = note('Translated', 1, 'the script goes into a MIME part, or it would be read as YAML');
  return { spec: { ...spec, userData: result }, notes: [wrapped, ...notes] };
}

/** Such as a bare #cloud-config. */
function isUndeclared({ archive, parts: [part] }: UserData): boolean {
  if (archive || part?.type !== SHELL_SCRIPT || isIdle(part.body)) return false;
  const text = textOf(part.body);
  return !text.startsWith('#!') && readsAsNodeConfig(text);
}

interface Rewritten extends Translation {
  parts: Part[];
  nodeConfig?: string;
}

function withoutBootstrapCall(spec: JsonObject, { parts }: UserData): Rewritten {
  const part = parts.find(({ type, body }) => type === SHELL_SCRIPT && findBootstrapCall(body));
  const call = part && findBootstrapCall(part.body);
  if (!part || !call) return { spec, parts, notes: [] };
  const kind = severityIn(part);
  if ('doubt' in call) {
    const text = `${BOOTSTRAP} only fails on AL2023, and this call is not translated, because ${call.doubt}`;
    return { spec, parts, notes: [note(kind, call.line, text)] };
  }
  const { moves, faults, ...translated } = translateArguments(call.words, call.line, spec);
  if (faults.length > 0) {
    const notes = faults.map(({ line, text }) => note('Refused', line, `in the call of ${BOOTSTRAP}, ${text}`));
    return { spec, parts, notes };
  }
  const moved = moves.length > 0 ? `, and moves ${moves.join(', ')}` : '';
  return {
    ...translated,
    parts: parts.flatMap((one) => (one !== part ? one : isIdle(call.rest) ? [] : { ...part, body: call.rest })),
    notes: [note('Translated', call.line, `the run removes the call of ${BOOTSTRAP}${moved}`)],
  };
}

function severityIn({ body }: Part): ChangeNote['kind'] {
  return KNOWS_BOTH.test(textOf(codeOf(body))) ? 'Unchecked' : 'Refused';
}

function notesOn(part: Part): ChangeNote[] {
  const code = codeOf(part.body);
  const [first, last] = [code[0]?.number, code.at(-1)?.number];
  if (part.isEncoded) {
    return [note('Refused', first, 'this part is encoded, and for AL2023 Karpenter drops the header that says so')];
  }
  if (part.type === NODE_CONFIG || isIdle(part.body)) return [];
  const kind = severityIn(part);
  const gone = code.flatMap(({ number, text }) =>
    GONE.filter(([name]) => text.includes(name)).map(([name, remedy]) => note(kind, number, `${name} ${remedy}`)),
  );
  const what = part.type === SHELL_SCRIPT ? 'a shell script' : 'a part for cloud-init';
  const kept = note('Unchecked', first, `${what}${first === last ? '' : `, up to line ${last},`} is kept as it is`);
  return gone.length > 0 ? gone : [kept];
}
