import { GROUP, RUN_LABEL, OPERATOR_ANNOTATION } from '../api/resource.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import type { Metadata } from '../clients/kube/schemas.ts';
import { CONTENT_LABEL, type SecretStore } from '../clients/secret-store.ts';
import {
  isKarpenterDone,
  RECORD_FORMAT,
  recordSchemaOf,
  runIdOf,
  temporaryPoliciesOf,
  type RunRecord,
} from './record.ts';
import type { Request } from './state.ts';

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
  private readonly found = new Map<string, string | undefined>();

  constructor(secrets: SecretStore) {
    this.secrets = secrets;
  }

  async load(upgrade: Request): Promise<Run | undefined> {
    const name = secretNameOf(upgrade);
    const cached = this.cache.get(name);
    if (cached) return cached.run;
    const stored = await this.secrets.read(name, recordSchemaOf);
    return stored && this.remember(name, stored.content, stored.resourceVersion);
  }

  /** The record of another resource, which may belong to another namespace. */
  async peek(upgrade: Request): Promise<RunRecord | undefined> {
    const namespace = await this.namespaceOf(upgrade);
    if (namespace === undefined) return undefined;
    if (namespace === this.secrets.namespace) return (await this.load(upgrade))?.record;
    return (await this.secrets.in(namespace).read(secretNameOf(upgrade), recordSchemaOf))?.content;
  }

  /** Where the record is. Format 1 did not note that on the resource, so it is looked for, once. */
  async namespaceOf(upgrade: Request): Promise<string | undefined> {
    const [name, claimed] = [secretNameOf(upgrade), upgrade.metadata.annotations[OPERATOR_ANNOTATION]];
    if (claimed !== undefined) return claimed;
    if (this.found.has(name)) return this.found.get(name);
    const own = await this.load(upgrade);
    this.found.set(name, own ? this.secrets.namespace : (await this.secrets.namespacesWith(name))[0]);
    return this.found.get(name);
  }

  /** Copies all that the resource's runs have stored in another namespace. */
  async copyFrom(namespace: string, upgrade: Request): Promise<void> {
    const source = this.secrets.in(namespace);
    for (const { name } of await secretsOfRuns(source, upgrade)) await source.copy(name, this.secrets);
  }

  /** The number of the resource's last run that has left a Secret, or 0. */
  async lastSequence(upgrade: Request): Promise<number> {
    const secrets = await secretsOfRuns(this.secrets, upgrade);
    return Math.max(0, ...secrets.map(({ labels }) => Number(labels[RUN_LABEL]?.split('-').at(-1))));
  }

  /** Takes the place of the resource's previous run, which `load` must have looked for. */
  async begin(upgrade: Request, record: RunRecord): Promise<Run> {
    const name = secretNameOf(upgrade);
    const run = this.remember(name, record, this.cache.get(name)?.resourceVersion);
    await run.save();
    return run;
  }

  /** Drops changes in memory that were not saved. */
  forget(upgrade: Request): void {
    this.cache.delete(secretNameOf(upgrade));
  }

  private remember(name: string, record: RunRecord, resourceVersion: string | undefined): Run {
    const save = async (): Promise<void> => {
      const labels = {
        [CONTENT_LABEL]: 'run',
        [RUN_LABEL]: record.runId,
        [FINISHED_LABEL]: String(leftNothingToDo(record)),
      };
      const [latest] = record.history;
      const annotations = { [LAST_ACTIVE]: latest?.runId === record.runId ? latest.finishedAt : record.startedAt };
      const secret = { name, labels, annotations, formatVersion: RECORD_FORMAT, content: record };
      try {
        // A record that someone has deleted is written again, since this process still knows it.
        entry.resourceVersion =
          (await unlessStatus([404], this.secrets.write(secret, entry.resourceVersion))) ??
          (await this.secrets.write(secret));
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
  if (record.outcome === 'RolledBack') return temporaryPoliciesOf(record).length === 0;
  return record.outcome === 'Succeeded' || isKarpenterDone(record);
}

function secretNameOf({ metadata }: Request): string {
  return `karpenter-upgrade-run-${metadata.uid}`;
}

async function secretsOfRuns(secrets: SecretStore, upgrade: Request): Promise<Metadata[]> {
  const all = await secrets.list(`${CONTENT_LABEL},${RUN_LABEL}`);
  return all.filter(({ labels }) => labels[RUN_LABEL]?.startsWith(runIdOf(upgrade, '')));
}

/** The Secret of the latest run of any resource, even a deleted one. */
async function latestRun(secrets: SecretStore): Promise<Metadata | undefined> {
  const records = await secrets.list(`${CONTENT_LABEL}=run`);
  return records.sort((a, b) => (b.annotations[LAST_ACTIVE] ?? '').localeCompare(a.annotations[LAST_ACTIVE] ?? ''))[0];
}

/** Whether the latest run stopped before its last steps for Karpenter. */
export async function isLatestRunUnfinished(secrets: SecretStore): Promise<boolean> {
  return (await latestRun(secrets))?.labels[FINISHED_LABEL] === 'false';
}

/** What the latest run left, if its resource was deleted before it was complete. */
export async function leftByLatestRun(secrets: SecretStore): Promise<string | undefined> {
  const latest = await latestRun(secrets);
  return latest && (await secrets.read(latest.name, recordSchemaOf))?.content.leftBehind;
}
