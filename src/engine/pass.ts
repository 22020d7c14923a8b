import type { Logger } from 'pino';
import { FINALIZER, OPERATOR_ANNOTATION, UPGRADES } from '../api/resource.ts';
import type { Clients } from '../clients/index.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { metadataOnly } from '../clients/kube/schemas.ts';
import type { StepContext } from '../features/step.ts';
import type { Summary } from './report.ts';
import type { Request } from './state.ts';
import type { StepTimer } from './step-timer.ts';
import type { Run, RunStore } from './store.ts';

/** One pass over one resource. */
export interface Pass {
  /** Freshly read, and kept in step with this pass's own writes to it. */
  upgrade: Request;
  /** The success or the rollback that this very request has ended in before, of which there may be no record. */
  earlierAnswer: Summary | undefined;
  /** Every other KarpenterUpgrade. */
  others: Pick<Pass, 'upgrade' | 'earlierAnswer'>[];
  clients: Clients;
  runs: RunStore;
  timer: StepTimer;
  log: Logger;
  /** Tells of something that status will not show: in the log, as an Event and as a notification. */
  warn: (reason: string, message: string) => Promise<void>;
}

export function stepContextOf({ clients, upgrade, log }: Pass, run: Run, hop: string): StepContext {
  const { runId, attempt, install, notes } = run.record;
  return {
    ...clients,
    runId,
    attempt,
    install,
    hop,
    spec: upgrade.spec,
    log: log.child({ run: runId, hop }),
    notes: {
      read: ({ key, schema }) => (notes[key] === undefined ? undefined : schema.parse(notes[key])),
      write: ({ key }, value) => {
        notes[key] = value;
        return run.save();
      },
    },
  };
}

/**
 * The finalizer is there only while a deletion would leave something to tidy, so other resources go at once. The write
 * that adds it also claims the resource for this namespace, and fails if another operator was first.
 */
export async function setFinalizer({ upgrade: { metadata }, clients }: Pass, wanted: boolean): Promise<void> {
  const isClaimed = metadata.annotations[OPERATOR_ANNOTATION] !== undefined;
  if (metadata.finalizers.includes(FINALIZER) === wanted && (isClaimed || !wanted)) return;
  const finalizers = [...metadata.finalizers.filter((name) => name !== FINALIZER), ...(wanted ? [FINALIZER] : [])];
  const annotations = wanted ? { [OPERATOR_ANNOTATION]: clients.store.namespace } : undefined;
  const patch = { metadata: { finalizers, annotations, resourceVersion: metadata.resourceVersion } };
  const request = clients.kube.patch({ ...UPGRADES, name: metadata.name }, patch);
  const written = await (wanted ? request : unlessStatus([404], request));
  Object.assign(metadata, { finalizers, annotations: { ...metadata.annotations, ...annotations } });
  if (written) metadata.resourceVersion = metadataOnly.parse(written).resourceVersion;
}
