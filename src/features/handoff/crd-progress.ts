// How far the live CRDs are from a release's, and the two writes that let an owner's apply of them take effect.
import { z } from 'zod';
import { CRDS } from '../../clients/kube/resources.ts';
import { conversionServiceOf, crdDefinitionSchema, fingerprintOf, withConversion } from '../../karpenter/crds.ts';
import type { ConversionService, CrdDefinition, CrdSpec } from '../../karpenter/crds.ts';
import { parseManifest } from '../../karpenter/manifest.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import { typeOfOwner, type Owner } from '../../karpenter/ownership.ts';
import { asMap, withPath } from '../../karpenter/values/tree.ts';
import { valueAt, type JsonObject } from '../../lib/json.ts';
import { readCrds, releaseOfCrd, type LiveCrd } from '../../observe/crds.ts';
import { readDelivery } from '../../observe/owners.ts';
import type { Install } from '../../observe/install.ts';
import { observeRelease, type ReleaseFacts } from '../../observe/release.ts';
import { renderCrds } from '../../observe/sources.ts';
import { toDo, type Inspection, type StepContext } from '../step.ts';
import { crdPart, crdSourceOf, type CrdRequest } from './chart-change.ts';
import type { ChartPart } from './instructions.ts';

export interface WantedCrds {
  owner: Owner;
  from: string;
  version: string;
  conversion?: ConversionService | undefined;
  /** A later step of the hop adds the conversion. */
  isInterim: boolean;
}

export interface CrdProgress {
  live: LiveCrd[];
  /** Those that are not live yet, as they should be. */
  behind: CrdDefinition[];
}

/**
 * Where no conversion is wanted, the stored version is what counts. An owner may apply the whole hop at once, and a
 * conversion block that is left on a CRD of one version is never called.
 */
function isLive(live: CrdSpec, wanted: CrdSpec, isInterim: boolean): boolean {
  if (conversionServiceOf(wanted)) return fingerprintOf(live) === fingerprintOf(wanted);
  const storesTheSame = fingerprintOf(withConversion(live, undefined)) === fingerprintOf(wanted);
  return storesTheSame && (isInterim || live.versions.length === 1);
}

export async function readCrdProgress(
  context: StepContext,
  { version, conversion, isInterim }: WantedCrds,
): Promise<CrdProgress> {
  const { crds } = await renderCrds(context, version, await context.kube.serverVersion());
  const live = await readCrds(
    context.kube,
    crds.map(({ metadata }) => metadata.name),
  );
  const wanted = crds.map(({ metadata, spec }) => ({ metadata, spec: withConversion(spec, conversion) }));
  const behind = wanted.filter(({ metadata: { name }, spec }) => {
    const crd = live.find(({ metadata }) => metadata.name === name);
    // A CRD that other projects ship too may be at another's version.
    return !crd || (name.includes('.karpenter.') && !isLive(crd.spec, spec, isInterim));
  });
  return { live, behind };
}

export async function readCrdRelease(
  { kube }: Pick<StepContext, 'kube'>,
  live: LiveCrd[],
): Promise<ReleaseFacts | undefined> {
  const release = live.map(releaseOfCrd).find(Boolean);
  return release && observeRelease(kube, release);
}

export async function readCrdPart(
  context: Pick<StepContext, 'kube'>,
  wanted: Pick<CrdRequest, 'owner' | 'from' | 'version' | 'conversion'>,
  { live, install }: { live: LiveCrd[]; install: Install },
): Promise<ChartPart> {
  const { owner } = wanted;
  const [own, sibling, facts] = await Promise.all([
    readDelivery(context.kube, owner),
    readDelivery(context.kube, crdSourceOf(owner)),
    readCrdRelease(context, live),
  ]);
  const controller = install.ownership.controller ?? install.ownership.overruled;
  return crdPart({
    ...wanted,
    deliveries: [own, sibling],
    comeWithController: owner.kind === controller?.kind && owner.name === controller.name,
    release: live.map(releaseOfCrd).find(Boolean) ?? { namespace: install.namespace, name: CRD_CHART },
    chartName: facts?.chartName,
    isInstalled: facts?.live.mark === undefined ? undefined : true,
  });
}

/** Undefined when there is nothing to do but wait for the owner. */
export async function inspectCrdWrites(
  context: StepContext,
  wanted: WantedCrds,
  progress: CrdProgress,
): Promise<Inspection | undefined> {
  const { kube } = context;
  const shared = wanted.conversion ? [] : progress.live.flatMap(withoutClaimsOnConversion);
  if (shared.length > 0) {
    return toDo(async () => {
      for (const { name, ...metadata } of shared) await kube.patch({ ...CRDS, name }, { metadata });
    }, 'Leaving spec.conversion of the CRDs to their owner, so that its apply can remove it');
  }
  const recorded = await recordedButNotApplied(context, wanted, progress);
  if (recorded.length === 0) return undefined;
  return toDo(async () => {
    for (const crd of recorded) await kube.replace({ ...CRDS, name: crd.name }, crd.object);
  }, "Writing the CRDs as their owner's Helm release has recorded them");
}

const managedFieldsSchema = z.array(z.looseObject({ operation: z.string(), fieldsV1: z.unknown() })).catch([]);
const CONVERSION_FIELD = ['f:spec', 'f:conversion'];

/**
 * A server-side apply removes a block only if nobody else owns a part of it. Karpenter owns the caBundle that it wrote,
 * which would be left alone in the block, and the API server refuses that. Karpenter writes it again only if it differs.
 */
function withoutClaimsOnConversion({ raw, metadata, spec }: LiveCrd): (JsonObject & { name: string })[] {
  const entries = managedFieldsSchema.parse(valueAt(raw, ['metadata', 'managedFields']));
  const claims = entries.filter(({ fieldsV1 }) => valueAt(fieldsV1, CONVERSION_FIELD) !== undefined);
  const updates = claims.filter(({ operation }) => operation === 'Update');
  if (!conversionServiceOf(spec) || updates.length === 0 || updates.length === claims.length) return [];
  const managedFields = entries.map((entry) =>
    updates.includes(entry)
      ? { ...entry, fieldsV1: withPath(asMap(entry.fieldsV1), CONVERSION_FIELD, undefined) }
      : entry,
  );
  return [{ name: metadata.name, resourceVersion: metadata.resourceVersion, managedFields }];
}

/**
 * Helm 3 records the CRDs that it adopts, and changes nothing in them. An owner with no loop of its own never finds out,
 * so what its release declares is written for it.
 */
async function recordedButNotApplied(
  context: StepContext,
  { owner, isInterim }: WantedCrds,
  { live, behind }: CrdProgress,
): Promise<{ name: string; object: JsonObject }[]> {
  const release = typeOfOwner(owner).heals ? undefined : await readCrdRelease(context, live);
  if (release?.newest.status !== 'deployed' || release.newest.mark) return [];
  const declared = parseManifest(release.manifest).flatMap(
    (object) => crdDefinitionSchema.safeParse(object).data ?? [],
  );
  return behind.flatMap(({ metadata: { name }, spec: wanted }) => {
    const crd = live.find(({ metadata }) => metadata.name === name);
    const spec = declared.find(({ metadata }) => metadata.name === name)?.spec;
    return crd && spec && isLive(spec, wanted, isInterim) ? { name, object: { ...crd.raw, spec } } : [];
  });
}
