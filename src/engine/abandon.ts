import { CORDON_LABEL, HOLD_LABEL } from '../api/resource.ts';
import { isConversionFailure } from '../clients/kube/errors.ts';
import { stepOfKind } from '../features/catalogue.ts';
import { listHeldNodes } from '../features/nodes/hold-nodes.ts';
import { releaseCalmNodes } from '../features/nodes/release-nodes.ts';
import { VERSION_PATTERN } from '../karpenter/releases.ts';
import { stepContextOf, type Pass } from './pass.ts';
import { withdrawChange } from './pending-change.ts';
import { temporaryPoliciesOf, type RunRecord, type RunStep } from './record.ts';
import type { Run } from './store.ts';
import { hasDriftedNodes, isHalfDone } from './transitions.ts';

/** A wait between hops may last for days, and Karpenter should do its usual work meanwhile. */
export async function liftHolds(pass: Pass, run: Run): Promise<void> {
  const { record } = run;
  if (!record.holding) return;
  await releaseCalmNodes(stepContextOf(pass, run, record.currentVersion));
  record.heldNodes = (await listHeldNodes(pass.clients.kube, record.runId)).length;
  record.holding = false;
  await run.save();
}

/**
 * Tidies up after a run whose resource is deleted, and says what is left. Temporary policies stay, since the controller
 * may depend on them. So do the holds on nodes that drifted, and all holds in a hop that is half done.
 */
export async function abandonRun(pass: Pass, run: Run): Promise<void> {
  const { record } = run;
  const unfinished = record.steps.filter(({ state }) => state !== 'Pending' && state !== 'Done');
  await withdrawChange(pass, record);
  try {
    await abandonSteps(pass, run, unfinished);
    if (!isHalfDone(record) && !hasDriftedNodes(record))
      await releaseCalmNodes(stepContextOf(pass, run, record.currentVersion));
  } catch (error) {
    if (!isConversionFailure(error)) throw error;
    const message = `Conversion is broken, so the operator cannot tell which nodes have drifted. All stay held, and any with the label ${CORDON_LABEL} stay cordoned, until the next run.`;
    await pass.warn('NodesLeftHeld', message);
  }
  record.heldNodes = (await listHeldNodes(pass.clients.kube, record.runId)).length;
  record.leftBehind = describeLeftovers(record);
  if (!record.leftBehind) return;
  await run.save();
  await pass.warn('RunAbandoned', record.leftBehind);
}

export async function abandonSteps(pass: Pass, run: Run, steps: RunStep[]): Promise<void> {
  for (const { kind, hop } of steps) {
    const left = await stepOfKind(kind).abandon?.(stepContextOf(pass, run, hop));
    if (left) await pass.warn(left.reason, left.message);
  }
}

/** Undefined when the deletion leaves nothing that a person must know of. */
export function describeLeftovers(record: RunRecord): string | undefined {
  const { runId, openHop, waitingFor, heldNodes, requestedVersion } = record;
  const policies = temporaryPoliciesOf(record);
  const left = [
    openHop && hopLeft(record, openHop.version),
    waitingFor?.owner &&
      `The change for ${waitingFor.owner} is withdrawn. If that change was committed, the hop still needs finishing.`,
    heldNodes > 0 &&
      `${heldNodes} ${heldNodes === 1 ? 'node stays' : 'nodes stay'} held against disruption, with the label ${HOLD_LABEL}.`,
    policies.length > 0 && `Karpenter's role keeps ${policies.join(', ')}, which the controller may need.`,
  ].filter(Boolean);
  if (left.length === 0) return undefined;
  const remedy = `To finish the work and tidy up, apply a KarpenterUpgrade with ${specToFinish(openHop?.version ?? requestedVersion)}.`;
  return [`Run ${runId} was deleted before it was complete.`, ...left, remedy].join(' ');
}

function specToFinish(goal: string): string {
  return VERSION_PATTERN.test(goal) ? `targetVersion "${goal}"` : 'the same spec';
}

function hopLeft(record: RunRecord, version: string): string | false {
  if (hasDriftedNodes(record))
    return `The hop to ${version} is unfinished, so some nodes may still have their old image.`;
  if (isHalfDone(record)) return `The hop to ${version} is half done, so the controller and its CRDs may not match.`;
  const isChanged = record.steps.some(
    ({ kind, hop, state }) => hop === version && state === 'Done' && stepOfKind(kind).skew === 'starts',
  );
  return isChanged && `The hop to ${version} was applied, but its checks did not finish.`;
}
