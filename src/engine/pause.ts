import { listHeldNodes } from '../features/nodes/hold-nodes.ts';
import { releaseCalmNodes } from '../features/nodes/release-nodes.ts';
import { stepContextOf, type Pass } from './pass.ts';
import type { Run } from './store.ts';

/** A wait between hops may last for days, and Karpenter should do its usual work meanwhile. */
export async function liftHolds(pass: Pass, run: Run): Promise<void> {
  const { record } = run;
  if (!record.holding) return;
  await releaseCalmNodes(stepContextOf(pass, run, record.currentVersion));
  record.heldNodes = (await listHeldNodes(pass.clients.kube, record.runId)).length;
  record.holding = false;
  await run.save();
}
