import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { Refusal } from '../../api/problem.ts';
import { karpenterUpgradeSchema, KIND, UPGRADES } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import type { ObjectRef } from '../../clients/kube/resources.ts';
import { jsonObject } from '../../clients/kube/schemas.ts';
import { isConvertible } from '../../karpenter/conversion/index.ts';
import { metadataOf } from '../../karpenter/conversion/metadata.ts';
import { nameOf } from '../../karpenter/conversion/names.ts';
import { ALL_KINDS } from '../../karpenter/names.ts';
import { formatOwner, ownerOf } from '../../karpenter/ownership.ts';
import { classSettingsOf } from '../../karpenter/values/index.ts';
import { changedKeys } from '../../karpenter/values/merge.ts';
import { mergePatchBetween, type JsonObject } from '../../lib/json.ts';
import { crdOf, readCrds } from '../../observe/crds.ts';
import { configObjectSchema } from '../../observe/objects.ts';
import { confirm, printable, printLines, tell } from '../output.ts';
import { identityOf, type IdentityFlags } from '../identity-options.ts';
import { countOf } from '../view/facts.ts';
import { columns } from '../view/style.ts';
import { formatObject, restorationOf, type OpenBackup, type Served } from './contents.ts';

export interface RestoreOptions extends IdentityFlags {
  dryRun?: boolean;
  overwrite?: boolean;
  only?: string[];
  yes?: boolean;
}

interface Verdict {
  label: string;
  /** `refuse` is for an object that should be restored, and cannot be. */
  action: 'create' | 'overwrite' | 'keep' | 'refuse';
  why: string;
  write?: () => Promise<unknown>;
}

export async function restoreBackup(kube: KubeClient, backup: OpenBackup, options: RestoreOptions): Promise<void> {
  const verdicts: Verdict[] = [];
  for (const object of await wantedObjects(kube, backup, options)) verdicts.push(await judge(kube, object, options));
  const rows = verdicts.map(({ label, action, why }) => [label, action, why].map(printable));
  printLines(columns([['OBJECT', 'ACTION', 'WHY'], ...rows]));
  if (verdicts.some(({ action }) => action === 'refuse')) process.exitCode = 2;

  const writes = verdicts.filter(({ write }) => write);
  if (options.dryRun) return tell('This was a dry run, so nothing was changed.');
  if (writes.length === 0) return tell('Nothing was changed.');
  await refuseDuringRun(kube);
  const caution = writes.some(({ action }) => action === 'overwrite') ? ' Their nodes may drift and be replaced.' : '';
  if (!options.yes) await confirm(`This restores ${countOf(writes.length, 'object')}.${caution} Continue?`);
  for (const { label, write } of writes) {
    await write?.();
    tell(`Restored ${label}.`);
  }
}

async function wantedObjects(
  kube: KubeClient,
  backup: OpenBackup,
  { only, ...flags }: RestoreOptions,
): Promise<JsonObject[]> {
  const saved: JsonObject[] = [];
  for await (const object of backup.objects()) if (isConvertible(object)) saved.push(object);
  const classSettings = classSettingsOf(backup.content.values, backup.content.version);
  const { objects, warnings } = restorationOf(saved, await servedVersions(kube), {
    ...identityOf(flags),
    classSettings,
  });
  for (const warning of warnings) tell(`warning: ${warning}`);

  const names = (label: string, object: JsonObject): boolean =>
    formatObject(object).toLowerCase() === label.toLowerCase();
  const unknown = only?.find((label) => !objects.some((object) => names(label, object)));
  if (unknown) throw new Error(`The backup has no ${unknown}. It has: ${objects.map(formatObject).join(', ')}.`);
  return objects.filter((object) => only?.some((label) => names(label, object)) ?? true);
}

async function servedVersions(kube: KubeClient): Promise<Served> {
  const crds = await readCrds(kube);
  if (crds.length === 0) throw new Refusal("This cluster has none of Karpenter's CRDs. Install them, then restore.");
  const versionsOf = (kind: (typeof ALL_KINDS)[number]): string[] | undefined =>
    crdOf(crds, kind)?.spec.versions.flatMap(({ name, served }) => (served ? name : []));
  return Object.fromEntries(ALL_KINDS.map((kind) => [kind.kind, versionsOf(kind)]));
}

async function judge(kube: KubeClient, object: JsonObject, { overwrite }: RestoreOptions): Promise<Verdict> {
  const { name, ...type } = refOf(object);
  const label = formatObject(object);
  const live = await kube.get({ ...type, name }, configObjectSchema);
  if (!live) {
    await kube.create(type, object, { dryRun: true });
    const why = `it is missing, and is created as ${type.apiVersion}`;
    return { label, action: 'create', why, write: () => kube.create(type, object) };
  }
  if (live.metadata.deletionTimestamp) {
    return { label, action: 'refuse', why: 'it is being deleted; restore again once it is gone' };
  }
  const spec = await specWithDefaults(kube, object);
  const difference = changedKeys(live.spec, spec).join(', ');
  if (difference === '') return { label, action: 'keep', why: 'it is as in the backup' };
  const why = `it differs in ${difference}`;
  if (!overwrite) return { label, action: 'keep', why: `${why}; --overwrite puts that back` };
  const owner = ownerOf(live.raw);
  if (owner) return { label, action: 'refuse', why: `it belongs to ${formatOwner(owner)}; change ${difference} there` };
  const patch = { metadata: { uid: live.metadata.uid }, spec: mergePatchBetween(live.spec, spec) };
  return { label, action: 'overwrite', why, write: () => kube.patch({ ...type, name }, patch) };
}

/** Only the API server knows its defaults, and a dry run under a free name has it fill them in. */
async function specWithDefaults(kube: KubeClient, object: JsonObject): Promise<JsonObject> {
  const { name: _taken, ...type } = refOf(object);
  const trial = { ...object, metadata: { ...metadataOf(object), name: `restore-${randomUUID()}` } };
  return z.object({ spec: jsonObject }).parse(await kube.create(type, trial, { dryRun: true })).spec;
}

function refOf(object: JsonObject): ObjectRef {
  const { kind = '', plural = '' } = ALL_KINDS.find(({ kind }) => kind === object.kind) ?? {};
  return { apiVersion: String(object.apiVersion), kind, plural, name: nameOf(object) };
}

async function refuseDuringRun(kube: KubeClient): Promise<void> {
  const running = (await kube.list(UPGRADES, karpenterUpgradeSchema)).find(({ status }) => status.phase === 'Running');
  if (!running) return;
  const { name } = running.metadata;
  throw new Refusal(`${KIND} ${name} is running. Let it end, or stop it with \`karpenter-upgrade suspend ${name}\`.`);
}
