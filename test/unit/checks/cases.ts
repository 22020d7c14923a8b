import { expect, test } from '@jest/globals';
import { nodesOf } from '../../../src/api/finding.ts';
import { findingsIn, worldOf, type Setting, type World } from '../../support/snapshot.ts';

export interface Case extends Setting {
  /** `from>to`. */
  route: string;
  /** Only findings whose message has these words count, for a code with several causes. */
  about?: string;
  damage?(world: World): unknown;
}

interface Expectation {
  hop?: string;
  /** Each is found in the message or the remedy. */
  says?: string[];
  omits?: string[];
  nodes?: string[];
}

function findingsOf(code: string, { route, damage, about = '', ...setting }: Case) {
  const [from = '', to = ''] = route.split('>');
  const world = worldOf(from, to, setting);
  damage?.(world);
  return findingsIn(world).filter((finding) => finding.code === code && finding.message.includes(about));
}

/** The case gives exactly one finding with that code. */
export function trips(code: string, title: string, given: Case, { hop, says = [], omits = [], nodes }: Expectation) {
  test(`${code}: ${title}`, () => {
    const findings = findingsOf(code, given);
    expect(findings.map((finding) => finding.hop)).toEqual([hop]);
    const text = `${findings[0]?.message}\n${findings[0]?.remedy}`;
    for (const part of says) expect(text).toContain(part);
    for (const part of ['undefined', ...omits]) expect(text).not.toContain(part);
    if (nodes) expect(findings.flatMap(nodesOf)).toEqual(nodes);
  });
}

export function spares(code: string, title: string, given: Case) {
  test(`no ${code}: ${title}`, () => expect(findingsOf(code, given)).toEqual([]));
}

/** The controller crash-loops, and the run that broke it still holds the nodes. */
export function failUpgrade({ cluster }: World) {
  for (const pod of cluster.install.pods) Object.assign(pod, { ready: false, trouble: 'CrashLoopBackOff' });
  holdNodes({ cluster });
}

export function holdNodes({ cluster }: World) {
  for (const node of cluster.nodes.filter(({ pool }: World) => pool)) {
    node.heldBy = 'run-1';
    node.protections.push('karpenter.sh/do-not-disrupt');
  }
}

export const both =
  (...damages: ((world: World) => unknown)[]) =>
  (world: World) =>
    damages.forEach((damage) => damage(world));
