import { FINALIZER } from '../api/resource.ts';
import { listHeldNodes } from '../features/nodes/hold-nodes.ts';
import { timestampOf } from '../lib/units.ts';
import type { Pass } from './pass.ts';
import { runIdOf, type RunRecord } from './record.ts';
import type { Run } from './store.ts';

/**
 * The resource's latest run. Where someone has deleted the record of one that was under way, a record with no steps
 * takes its place, so that the next run takes a new id and the holds, and a deletion still releases the nodes.
 */
export async function loadRun(pass: Pass): Promise<Run | undefined> {
  const { upgrade, runs, clients } = pass;
  const run = await runs.load(upgrade);
  if (run || !upgrade.metadata.finalizers.includes(FINALIZER)) return run;

  const held = await listHeldNodes(clients.kube, runIdOf(upgrade, 1));
  const sequence = Math.max(await runs.lastSequence(upgrade), Math.min(1, held.length));
  // The finalizer is added just before the first record is written.
  if (sequence === 0) return undefined;
  const record = placeholderRecord(pass, sequence, held.length);
  const message = `The record of run ${record.runId} is gone. A new run plans from what runs now. It cannot roll back to what the earlier run started from, but that run's backups are kept.`;
  await pass.warn('RunRecordLost', message);
  return runs.begin(upgrade, record);
}

function placeholderRecord({ upgrade, clients }: Pass, sequence: number, heldNodes: number): RunRecord {
  const { targetVersion } = upgrade.spec;
  return {
    ...{ runId: runIdOf(upgrade, sequence), sequence, startedAt: timestampOf(clients.clock.now()), attempt: 0 },
    ...{ requestedVersion: targetVersion, targetVersion, fromVersion: '', currentVersion: targetVersion, route: [] },
    ...{ plannedFor: '', replacesAllNodes: false, install: { namespace: '', releaseName: '', fullName: '' } },
    ...{ findings: [], steps: [], notes: {}, history: [], holding: true, heldNodes },
    ...{ outcome: 'Superseded', closed: true },
  };
}
