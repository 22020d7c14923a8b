import type { Logger } from 'pino';
import { RETRY_ANNOTATION, type KarpenterUpgrade } from '../api/resource.ts';
import type { Clients } from '../clients/index.ts';
import type { StepContext } from '../features/step.ts';
import type { StepTimer } from './step-timer.ts';
import type { Run, RunStore } from './store.ts';

/** One pass over one resource. */
export interface Pass {
  /** Freshly read, and kept in step with this pass's own writes to it. */
  upgrade: KarpenterUpgrade;
  /** Every other KarpenterUpgrade. */
  others: KarpenterUpgrade[];
  clients: Clients;
  runs: RunStore;
  timer: StepTimer;
  log: Logger;
}

export function retryTokenOf({ metadata }: KarpenterUpgrade): string | undefined {
  return metadata.annotations[RETRY_ANNOTATION];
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
