// What the cluster's KarpenterUpgrades say of their runs, and what those runs have left on the nodes.
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { CORDON_LABEL, type KarpenterUpgrade } from '../../../api/resource.ts';
import type { Status } from '../../../api/status.ts';
import type { NodeFacts } from '../../../observe/nodes.ts';

export const runInProgress = findingKind(
  'RunInProgress',
  'Warning',
  'From `check`: a run is in the middle of a hop, so the controller, its CRDs and its role may not match yet.',
);
export const holdsLeft = findingKind(
  'HoldsLeft',
  'Risk',
  'From `check`: nodes are held or cordoned by a run that has failed or no longer exists.',
);

export function hasEnded({ phase }: Status): boolean {
  return phase === 'Succeeded' || phase === 'Failed' || phase === 'RolledBack';
}

/** Also one that waits or is suspended there. */
export function isInHop({ status }: KarpenterUpgrade): boolean {
  return status.phase === 'Running' || (status.currentStep !== undefined && !hasEnded(status));
}

export function lastSuccessIn(upgrades: readonly KarpenterUpgrade[]): KarpenterUpgrade | undefined {
  const endOf = ({ status }: KarpenterUpgrade): string =>
    [status.history?.[0]?.finishedAt, status.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime]
      .filter(Boolean)
      .sort()
      .at(-1) ?? '';
  const ended = upgrades.filter(({ status }) => status.phase === 'Succeeded');
  return ended.sort((a, b) => endOf(a).localeCompare(endOf(b))).at(-1);
}

export function runFindings(upgrades: readonly KarpenterUpgrade[]): Finding[] {
  return upgrades.filter(isInHop).map(({ metadata: { name } }) =>
    runInProgress.found({
      message: `KarpenterUpgrade ${name} is in the middle of a hop, so other findings may be only for now.`,
      remedy: `Check again once it has ended:\nkarpenter-upgrade status ${name} --watch`,
    }),
  );
}

export function holdFindings(nodes: NodeFacts[], upgrades: readonly KarpenterUpgrade[]): Finding[] {
  if (upgrades.some(isInHop)) return [];
  const namesOf = (isMarked: (node: NodeFacts) => boolean): string[] =>
    nodes.filter((node) => !node.deleting && isMarked(node)).map(({ name }) => name);
  const [held, cordoned] = [namesOf(({ heldBy }) => heldBy !== undefined), namesOf((node) => node.cordonedByRun)];
  const holder = upgrades.find(({ status }) => status.heldNodes)?.metadata.name;
  return [
    ...holdsLeft.foundIf(held.length > 0, {
      message: `A run still holds ${counted('node', held)}, so Karpenter neither consolidates nor replaces them.`,
      remedy: holder
        ? `Finish or delete KarpenterUpgrade ${holder}. To see what it waits for:\nkarpenter-upgrade status ${holder}`
        : 'Start a run to the version that runs now, which lifts them at its own pace, or run deploy/lift-holds.sh.',
    }),
    ...holdsLeft.foundIf(cordoned.length > 0, {
      message: `A run cordoned ${counted('node', cordoned)} and did not replace them.`,
      remedy: `Retry that run, or uncordon them as docs/troubleshooting.md describes. To list them:\nkubectl get nodes -l ${CORDON_LABEL}`,
    }),
  ];
}
