import { Problem } from '../../api/problem.ts';
import { filesOfLiteralChart, withChartFolder } from '../../clients/helm/chart-folder.ts';
import { listRevisions, type ReleaseRef } from '../../clients/helm/releases.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { CRDS } from '../../clients/kube/resources.ts';
import { isTrue } from '../../clients/kube/schemas.ts';
import {
  conversionServiceOf,
  crdObject,
  fingerprintOf,
  type CrdDefinition,
  type CrdSpec,
} from '../../karpenter/crds.ts';
import { includesKeepPolicy, KEEP_POLICY, ownershipMarks } from '../../karpenter/helm-marks.ts';
import { webhookValuesOf } from '../../karpenter/hop-values.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import { chartVersionOf } from '../../karpenter/releases.ts';
import { hashOf, isObject, sameJson } from '../../lib/json.ts';
import { readCrd, releaseOfCrd, type LiveCrd } from '../../observe/crds.ts';
import { DONE, toDo, waiting, type Inspection, type StepContext } from '../step.ts';

// Helm's patch of a CRD compares two manifests and ignores the live object, so it changes nothing when it adopts one.
// The CRDs are therefore written here, and Helm then records the same objects as the release.

export interface CrdSet {
  release: ReleaseRef;
  version: string;
  crds: CrdDefinition[];
}

interface Pair {
  wanted: CrdDefinition;
  live: LiveCrd | undefined;
}

/** Leaves out a CRD that other projects ship too, if it was here first. */
async function pairsOf(kube: KubeClient, { crds, release }: CrdSet): Promise<Pair[]> {
  const pairs = await Promise.all(
    crds.map(async (wanted) => ({ wanted, live: await readCrd(kube, wanted.metadata.name) })),
  );
  return pairs.filter(
    ({ wanted, live }) => wanted.metadata.name.includes('.karpenter.') || !live || belongsTo(live, release),
  );
}

function belongsTo(crd: Pick<LiveCrd, 'metadata'>, { name, namespace }: ReleaseRef): boolean {
  return sameJson(releaseOfCrd(crd), { name, namespace });
}

function matches({ wanted, live }: Pair): boolean {
  return live !== undefined && fingerprintOf(live.spec) === fingerprintOf(wanted.spec);
}

/** Names the content, so that any run can tell whether the release already records it. */
function purposeOf({ version, crds }: CrdSet): string {
  return `crds-${hashOf([version, crds.map(({ spec }) => fingerprintOf(spec)).sort()]).slice(0, 16)}`;
}

export async function areCrdsLive(kube: KubeClient, set: CrdSet): Promise<boolean> {
  return (await pairsOf(kube, set)).every(matches);
}

export async function inspectCrdSet(context: StepContext, set: CrdSet): Promise<Inspection> {
  const { kube } = context;
  const applying = toDo(() => applyCrdSet(context, set));
  const [newest] = await listRevisions(kube, set.release);
  if (newest?.status !== 'deployed' || newest.mark?.purpose !== purposeOf(set)) return applying;
  const pairs = await pairsOf(kube, set);
  if (!pairs.every(matches)) return applying;
  const pending = pairs.find(({ live }) => !isTrue(live?.status.conditions ?? [], 'Established'));
  return pending ? waiting(`CRD ${pending.wanted.metadata.name} is not established yet`) : DONE;
}

async function applyCrdSet({ kube, helm, runId }: StepContext, set: CrdSet): Promise<void> {
  const pairs = await pairsOf(kube, set);
  for (const pair of pairs) requireStoredVersions(pair, set.version);
  await protectCrds(kube, set);
  for (const pair of pairs) await writeCrd(kube, pair, set.release);

  const objects = pairs.map(({ wanted }) =>
    crdObject(wanted.spec, { name: wanted.metadata.name, annotations: KEEP_POLICY }),
  );
  const service = set.crds.map(({ spec }) => conversionServiceOf(spec)).find(Boolean);
  // They change nothing here, but they are what the published chart would need to render the same.
  const values = service ? webhookValuesOf(service) : {};
  await withChartFolder(filesOfLiteralChart(CRD_CHART, chartVersionOf(set.version), objects), (chartPath) =>
    helm.deploy({ release: set.release, chartPath, values, mark: { runId, purpose: purposeOf(set) } }),
  );
}

/** The API server would refuse too, but half way through the set, and in words that invite a fatal edit. */
function requireStoredVersions({ wanted, live }: Pair, version: string): void {
  const dropped = live?.status.storedVersions.find(
    (stored) => !wanted.spec.versions.some(({ name }) => name === stored),
  );
  if (dropped === undefined) return;
  throw new Problem({
    code: 'StoredVersionInUse',
    object: `CRD ${wanted.metadata.name}`,
    cause: `Some of its objects may be stored as ${dropped}, which the CRDs of ${version} could not read`,
    remedy:
      'Leave the CRDs as they are: forcing this change would make those objects unreadable. Delete the KarpenterUpgrade and apply it again. The new run plans from what is stored now, and rewrites the objects first',
  });
}

/** Helm deletes what a release no longer renders, unless the live object has the keep policy. */
async function protectCrds(kube: KubeClient, { release, crds }: CrdSet): Promise<void> {
  const all = await kube.listMetadata(CRDS);
  const dropped = all.filter(
    (metadata) =>
      belongsTo({ metadata }, release) &&
      !includesKeepPolicy(metadata.annotations) &&
      !crds.some((crd) => crd.metadata.name === metadata.name),
  );
  for (const { name } of dropped) await kube.patch({ ...CRDS, name }, { metadata: { annotations: KEEP_POLICY } });
}

async function writeCrd(kube: KubeClient, pair: Pair, release: ReleaseRef): Promise<void> {
  const { wanted, live } = pair;
  const marks = ownershipMarks(release);
  const labels = { ...live?.metadata.labels, ...marks.labels };
  const annotations = { ...live?.metadata.annotations, ...marks.annotations, ...KEEP_POLICY };
  const { name } = wanted.metadata;
  if (!live) return void (await kube.create(CRDS, crdObject(wanted.spec, { name, labels, annotations })));

  const isMarked = includesAll(live.metadata.labels, labels) && includesAll(live.metadata.annotations, annotations);
  if (isMarked && matches(pair) && sameJson(live.spec.versions, wanted.spec.versions)) return;
  const metadata = { ...(isObject(live.raw.metadata) ? live.raw.metadata : {}), labels, annotations };
  await kube.replace({ ...CRDS, name }, crdObject(withLiveConversion(wanted.spec, live.spec), metadata));
}

/** Karpenter writes the CA bundle and the path. They stay for the same Service, and otherwise go with the whole block. */
function withLiveConversion(wanted: CrdSpec, live: CrdSpec): CrdSpec {
  const service = conversionServiceOf(wanted);
  return service && sameJson(service, conversionServiceOf(live)) ? { ...wanted, conversion: live.conversion } : wanted;
}

function includesAll(map: Record<string, string>, wanted: Record<string, string>): boolean {
  return Object.entries(wanted).every(([key, value]) => map[key] === value);
}
