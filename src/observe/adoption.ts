import type { HelmClient } from '../clients/helm/client.ts';
import type { Revision } from '../clients/helm/releases.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { formatRef, type ObjectRef } from '../clients/kube/resources.ts';
import { jsonObject } from '../clients/kube/schemas.ts';
import type { ReleaseSource } from '../clients/source/release-source.ts';
import type { ManifestObject } from '../karpenter/manifest.ts';
import { CONTROLLER_CHART } from '../karpenter/names.ts';
import { isPlainHelm, formatOwner, ownerOf } from '../karpenter/ownership.ts';
import { asList, valueOf } from '../karpenter/values/tree.ts';
import { sameJson, valueAt, type JsonObject } from '../lib/json.ts';
import type { Install } from './install.ts';

export interface SourceClients {
  source: ReleaseSource;
  helm: HelmClient;
  signal?: AbortSignal;
}

/** How the present version's chart, with the rebuilt values, compares with what runs. */
export interface Adoption {
  version: string;
  chart: { path: string; digest: string };
  /** The objects of the render that exist. */
  present: ObjectRef[];
  /** Why Helm cannot take over without harm to the running controller. */
  conflicts: string[];
  /** Edits that the chart's own content will replace. Never their values. */
  overwritten: string[];
}

interface Pair {
  rendered: ManifestObject;
  ref: ObjectRef;
  live: JsonObject;
}

/** The purpose that marks the revision which adopts an install. */
export const ADOPTION = 'adopt';

/** `live` is the release's live revision. An adoption that was cut short leaves one that never went live. */
export function needsAdoption(live: Revision | undefined): boolean {
  return !live || (live.mark?.purpose === ADOPTION && !['deployed', 'superseded'].includes(live.status));
}

export async function observeAdoption(
  { kube, source, helm, signal }: SourceClients & { kube: KubeClient },
  install: Install,
  kubernetes: string,
): Promise<Adoption> {
  const { namespace, releaseName: name, valuesVersion: version, values } = install;
  const chart = await source.chart(CONTROLLER_CHART, version, signal);
  const manifest = await helm.render({ release: { namespace, name }, chart, values, kubernetes });
  const pairs = (await Promise.all(manifest.map((rendered) => pairOf(kube, rendered, namespace)))).flat();
  const isRendered = (kind: string, name: string): boolean =>
    pairs.some(({ ref }) => ref.kind === kind && ref.name === name);
  const needed = { Deployment: install.fullName, Service: install.service?.metadata.name };
  const renamed = Object.entries(needed).flatMap(([kind, name]) =>
    name === undefined || isRendered(kind, name) ? [] : `the chart would not name its ${kind} ${name}`,
  );
  return {
    version,
    chart,
    present: pairs.map(({ ref }) => ref),
    conflicts: [...renamed, ...pairs.flatMap((pair) => [...mismatchesOf(pair), ...otherReleaseOf(pair, install)])],
    overwritten: pairs.filter(losesRights).map(({ ref }) => `${formatRef(ref)} rules`),
  };
}

async function pairOf(kube: KubeClient, rendered: ManifestObject, fallback: string): Promise<Pair[]> {
  const { apiVersion, kind, metadata } = rendered;
  const ref = await kube.locate({ apiVersion, kind, name: metadata.name, namespace: metadata.namespace ?? fallback });
  const live = ref && (await kube.get(ref, jsonObject));
  return ref && live ? [{ rendered, ref, live }] : [];
}

/** Helm's patch adds and changes but removes nothing, so a container of another name would run beside the old one. */
function mismatchesOf({ rendered, ref, live }: Pair): string[] {
  const differs = (key: string): boolean => !sameJson(valueOf(rendered, key), valueOf(live, key));
  const namesIn = (object: unknown): unknown[] =>
    asList(valueOf(object, 'spec.template.spec.containers')).map((container) => valueAt(container, ['name']));
  const fields = [
    ...(['Deployment', 'Service'].includes(ref.kind) && differs('spec.selector') ? ['selector'] : []),
    ...(namesIn(rendered).every((name) => namesIn(live).includes(name)) ? [] : ['container name']),
    ...(differs('roleRef.name') ? ['roleRef'] : []),
  ];
  return fields.map((field) => `${formatRef(ref)} has another ${field} than the chart gives it`);
}

function otherReleaseOf({ ref, live }: Pair, { namespace, releaseName: name }: Install): string[] {
  const owner = ownerOf(live);
  const isOthers = owner && isPlainHelm(owner) && (owner.name !== name || owner.namespace !== namespace);
  return isOthers ? [`${formatRef(ref)} belongs to ${formatOwner(owner)}`] : [];
}

/** A role's rules are replaced whole. Those of an aggregated role are Kubernetes' own. */
function losesRights({ rendered, live }: Pair): boolean {
  const rules = asList(rendered.rules);
  const isKept = (rule: unknown): boolean => rules.some((other) => sameJson(other, rule));
  return live.aggregationRule === undefined && !asList(live.rules).every(isKept);
}
