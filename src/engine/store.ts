import { GROUP, RUN_LABEL, type KarpenterUpgrade } from '../api/resource.ts';
import { CONTENT_LABEL, type SecretStore } from '../clients/secret-store.ts';
import { runRecordSchema, temporaryPoliciesOf, type RunRecord } from './record.ts';

const FINISHED_LABEL = `${GROUP}/finished`;
const LAST_ACTIVE = `${GROUP}/last-active`;

/** A record in memory. Changes to it last only once it is saved. */
export interface Run {
  record: RunRecord;
  save(): Promise<void>;
}

/**
 * One Secret for each resource, found by its UID, so a resource made again under the same name starts afresh. Records
 * are cached, since only the leader writes them; a write that fails drops the cache, as it may have happened anyway.
 */
export class RunStore {
  private readonly secrets: SecretStore;
  private readonly cache = new Map<string, { run: Run; resourceVersion: string | undefined }>();

  constructor(secrets: SecretStore) {
    this.secrets = secrets;
  }

  async load(upgrade: KarpenterUpgrade): Promise<Run | undefined> {
    const name = secretNameOf(upgrade);
    const cached = this.cache.get(name);
    if (cached) return cached.run;
    const stored = await this.secrets.read(name, runRecordSchema);
    return stored && this.remember(name, stored.content, stored.resourceVersion);
  }

  /** Takes the place of the resource's previous run, which `load` must have looked for. */
  async begin(upgrade: KarpenterUpgrade, record: RunRecord): Promise<Run> {
    const name = secretNameOf(upgrade);
    const run = this.remember(name, record, this.cache.get(name)?.resourceVersion);
    await run.save();
    return run;
  }

  /** Drops changes in memory that were not saved. */
  forget(upgrade: KarpenterUpgrade): void {
    this.cache.delete(secretNameOf(upgrade));
  }

  private remember(name: string, record: RunRecord, resourceVersion: string | undefined): Run {
    const save = async (): Promise<void> => {
      const labels = {
        [CONTENT_LABEL]: 'run',
        [RUN_LABEL]: record.runId,
        [FINISHED_LABEL]: String(leftNothingToDo(record)),
      };
      const annotations = {
        [LAST_ACTIVE]: record.history[0]?.runId === record.runId ? record.history[0].finishedAt : record.startedAt,
      };
      try {
        entry.resourceVersion = await this.secrets.write(
          { name, labels, annotations, content: record },
          entry.resourceVersion,
        );
      } catch (error) {
        this.cache.delete(name);
        throw error;
      }
    };
    const entry = { run: { record, save }, resourceVersion };
    this.cache.set(name, entry);
    return entry.run;
  }
}

function leftNothingToDo(record: RunRecord): boolean {
  return (
    record.outcome === 'Succeeded' || (record.outcome === 'RolledBack' && temporaryPoliciesOf(record).length === 0)
  );
}

function secretNameOf({ metadata }: KarpenterUpgrade): string {
  return `karpenter-upgrade-run-${metadata.uid}`;
}

/** Whether the latest run of any resource, even a deleted one, stopped before its last steps. */
export async function isLatestRunUnfinished(secrets: SecretStore): Promise<boolean> {
  const records = await secrets.list(`${CONTENT_LABEL}=run`);
  const [latest] = records.sort((a, b) =>
    (b.annotations[LAST_ACTIVE] ?? '').localeCompare(a.annotations[LAST_ACTIVE] ?? ''),
  );
  return latest?.labels[FINISHED_LABEL] === 'false';
}
