import { CORDON_LABEL } from '../api/resource.ts';
import { isConversionFailure, unlessStatus } from '../clients/kube/errors.ts';
import { releaseCalmNodes } from '../features/nodes/release-nodes.ts';
import { recordEvent } from './events.ts';
import { stepOfKind } from '../features/catalogue.ts';
import type { RunStep } from './record.ts';
import { stepContextOf, type Pass } from './pass.ts';
import { withdrawChange } from './pending-change.ts';
import type { Run } from './store.ts';

/**
 * Tidies up after a run whose resource is deleted. Its temporary policies stay, since the controller may depend on
 * them, and so do the holds on nodes that drifted. The next run takes both over.
 */
export async function abandonRun(pass: Pass, run: Run): Promise<void> {
  const context = stepContextOf(pass, run, run.record.currentVersion);
  await withdrawChange(pass);
  try {
    await abandonSteps(
      pass,
      run,
      run.record.steps.filter(({ state }) => state !== 'Pending' && state !== 'Done'),
    );
    await releaseCalmNodes(context);
  } catch (error) {
    if (!isConversionFailure(error)) throw error;
    const message = `Conversion is broken, so there is no telling which nodes have drifted. All stay held, and any with the label ${CORDON_LABEL} stay cordoned, until the next run.`;
    await warn(pass, 'NodesLeftHeld', message);
  }
}

export async function abandonSteps(pass: Pass, run: Run, steps: RunStep[]): Promise<void> {
  for (const { kind, hop } of steps) {
    const left = await stepOfKind(kind).abandon?.(stepContextOf(pass, run, hop));
    if (left) await warn(pass, left.reason, left.message);
  }
}

/** The resource is about to go, and its status with it. */
async function warn({ clients, upgrade, log }: Pass, reason: string, message: string): Promise<void> {
  log.warn(message);
  await unlessStatus(
    [403],
    recordEvent(clients.kube, upgrade, { type: 'Warning', reason, message }, clients.clock.now()),
  );
}
