// The commit that is left for an owner once a run has succeeded: a tidy-up, or the one that is owed after a run in place.
import { backupName, readBackup } from '../../clients/backups.ts';
import { listRevisions, liveRevision, readRevision, versionOfContent } from '../../clients/helm/releases.ts';
import type { Clients } from '../../clients/index.ts';
import { conversionServiceOf } from '../../karpenter/crds.ts';
import { CONTROLLER_CHART, NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { patchesOf, type ChangeEdits } from '../../karpenter/owners/edits.ts';
import { plainHelm } from '../../karpenter/owners/helm.ts';
import { formatOwner, isTerraform, ownerOf, typeOfOwner, type Owner } from '../../karpenter/ownership.ts';
import { chartVersionOf, hasReached, type Era } from '../../karpenter/releases.ts';
import type { JsonObject } from '../../lib/json.ts';
import { readCrds } from '../../observe/crds.ts';
import type { Install } from '../../observe/install.ts';
import { readConfigObjects } from '../../observe/objects.ts';
import { readDelivery } from '../../observe/owners.ts';
import type { PendingChange } from '../step.ts';
import { chartChange, controllerPart, hasWebhook, webhookRules } from './chart-change.ts';
import { readCrdPart } from './crd-progress.ts';
import { asManifest } from './pool-change.ts';
import { pendingChangeOf, type Heading } from './publication.ts';

export interface FinishedRun {
  runId: string;
  fromVersion: string;
  route: string[];
}

export interface FollowUp {
  change: PendingChange;
  /** The cluster will show when it has been applied. */
  isObservable: boolean;
}

type Readers = Pick<Clients, 'kube' | 'store'>;

/** What the owner's source still says. */
interface Source {
  version: string;
  values: JsonObject;
}

/** `install` must be read with `managedBy: Operator`. Undefined once somebody else has deployed the release. */
export async function readCatchUp(clients: Readers, run: FinishedRun, install: Install): Promise<FollowUp | undefined> {
  const { namespace, releaseName: name, version, ownership, release } = install;
  if (ownership.controller || !release?.live.mark) return undefined;
  const owner = ownership.overruled ?? { kind: plainHelm.kind, namespace, name };
  const delivery = await readDelivery(clients.kube, owner);
  const declared = delivery.declaredVersion?.(CONTROLLER_CHART);
  if (declared === chartVersionOf(version)) return undefined;

  const { version: from, values: before } = await readSource(clients, run, install, owner);
  const live = await readCrds(clients.kube);
  const conversion = live.map(({ spec }) => conversionServiceOf(spec)).find(Boolean);
  const parts = [
    await readCrdPart(clients, { owner, from, version, conversion }, { live, install }),
    controllerPart({ owner, delivery, install, from, version, before, values: install.values }),
  ];
  const objects = await readConvertedObjects(clients, from, version);
  const change = chartChange(parts, catchUpHeading(owner, from, version), { objects });
  return { change, isObservable: isTerraform(owner) || declared !== undefined };
}

/** Several runs may have gone by since the owner last deployed, so its own last revision is the better witness. */
async function readSource({ kube, store }: Readers, run: FinishedRun, install: Install, owner: Owner): Promise<Source> {
  const revisions = await listRevisions(kube, { namespace: install.namespace, name: install.releaseName });
  const own = typeOfOwner(owner).usesHelm ? liveRevision(revisions.filter(({ mark }) => !mark)) : undefined;
  const content = own && (await readRevision(kube, own));
  if (content) return { version: versionOfContent(content), values: content.config };
  return readBackup(store, backupName(run.runId, run.route[0] ?? install.version));
}

/** Undefined where the source's API is still served. */
async function readConvertedObjects({ kube }: Readers, from: string, to: string): Promise<JsonObject[] | undefined> {
  const passes = (era: Era): boolean => !hasReached(from, era) && hasReached(to, era);
  if (!passes('v1') && !passes('alpha+beta') && !passes('beta')) return undefined;
  const all = await readConfigObjects(kube, NODE_CLASS, NODE_POOL);
  // Where no tool has marked any, they may still be in the source, and be applied by kubectl.
  const marked = all.filter(({ raw }) => ownerOf(raw));
  const objects = marked.length > 0 ? marked : all;
  return objects.length > 0 ? objects.map(({ raw }) => asManifest(raw)) : undefined;
}

function catchUpHeading(owner: Owner, from: string, version: string): Heading {
  const explanation = {
    title: `Match Karpenter ${version}, which runs already`,
    why: `A run has upgraded Karpenter in place, from ${from} to ${version}. Until this is merged, the next run of ${formatOwner(owner)} would put ${from} back, over the CRDs of ${version}.`,
    safety:
      'It declares the versions, values, pools and classes that are live now. Apply it only if nothing is destroyed.',
    next: 'Apply it once. After that, the source and the cluster agree.',
  };
  const summary = `Bring the source from Karpenter ${from} to ${version}, which runs now. Applying it as it is would put ${from} back.`;
  return { id: `${version}-catch-up`, purpose: 'CatchUp', summary, explanation };
}

/** After a hand-off. Undefined where the upgrade has left nothing in the source that only it needed. */
export async function readTidyUp({ kube }: Readers, run: FinishedRun, install: Install): Promise<FollowUp | undefined> {
  const { version } = install;
  if (hasWebhook(version) || ![run.fromVersion, ...run.route].some(hasWebhook)) return undefined;
  const rules = rulesToRemove(install);
  const pools = await readConfigObjects(kube, NODE_POOL, NODE_CLASS);
  const importers = pools
    .flatMap(({ raw }) => ownerOf(raw) ?? [])
    .filter(isTerraform)
    .slice(0, 1);
  if (!rules && importers.length === 0) return undefined;
  const edits = { ...rules, owners: [...(rules?.owners ?? []), ...importers] };
  const change = pendingChangeOf(edits, tidyUpHeading(version), tidyUpNotes(edits));
  return { change, isObservable: importers.length === 0 && edits.patches !== undefined };
}

function tidyUpNotes({ owners, charts = [] }: ChangeEdits): string[] {
  const rules = charts.flatMap(({ ignore }) => ignore?.remove ?? []).map((rule) => `\n    - ${JSON.stringify(rule)}`);
  const blocks =
    'Take out the removed and import blocks of the pools and classes, once every workspace has applied them.';
  return [
    ...(rules.length > 0 ? [`Stop ignoring these fields, which Karpenter no longer writes:${rules.join('')}`] : []),
    ...(owners.some(isTerraform) ? [blocks] : []),
  ];
}

function rulesToRemove(install: Install): ChangeEdits | undefined {
  const { controller: owner, delivery } = install.ownership;
  const remove = owner ? webhookRules(owner, install) : [];
  if (!owner || remove.length === 0) return undefined;
  const { version, values } = install;
  const { chart: unchanged } = controllerPart({
    owner,
    delivery,
    install,
    from: version,
    version,
    before: values,
    values,
  });
  const chart = { ...unchanged, ignore: { add: [], remove } };
  const proposal = delivery.changeGitSource?.(chart);
  if (!proposal) return { owners: [owner], charts: [chart] };
  const patches = patchesOf(proposal.edits)
    .map((patch) => ({ ...patch, operations: patch.operations.filter(({ path }) => /\/ignore/.test(path)) }))
    .filter(({ operations }) => operations.length > 0);
  return patches.length > 0 ? { owners: [owner], charts: [chart], patches } : undefined;
}

function tidyUpHeading(version: string): Heading {
  const explanation = {
    title: `Tidy up after the upgrade to Karpenter ${version}`,
    why: 'The upgrade is finished. What this removes was needed only on the way.',
    safety: 'It changes no version, value, pool or class.',
    next: 'Nothing follows, and nothing waits for this.',
  };
  return { id: `${version}-tidy-up`, purpose: 'TidyUp', summary: 'Remove what only the upgrade needed.', explanation };
}
