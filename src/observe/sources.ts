import pMap from 'p-map';
import { z } from 'zod';
import { Problem, type ProblemDetails } from '../api/problem.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { crdDefinitionSchema, type ConversionService, type CrdDefinition } from '../karpenter/crds.ts';
import { valuesForHop } from '../karpenter/hop-values.ts';
import type { ManifestObject } from '../karpenter/manifest.ts';
import { CONTROLLER_CHART, CRD_CHART, WEBHOOK_PORT_NAME } from '../karpenter/names.ts';
import { hasConversionWebhook } from '../karpenter/releases.ts';
import type { ValueNote } from '../karpenter/values/index.ts';
import { refuseDeepValues } from '../karpenter/values/tree.ts';
import type { JsonObject } from '../lib/json.ts';
import { needsAdoption, observeAdoption, type Adoption, type SourceClients } from './adoption.ts';
import type { Cluster } from './cluster.ts';

export interface HopValues {
  version: string;
  valuesBefore: JsonObject;
  values: JsonObject;
  notes: ValueNote[];
}

export interface HopSources extends HopValues {
  chartDigest: string;
  crdChartDigest: string;
  /** The controller's chart, rendered with `values`. */
  manifest: ManifestObject[];
  /** As the CRD chart renders them by default. */
  crds: CrdDefinition[];
  /** Where this release's conversion webhook will be, if it has one. */
  conversionService: ConversionService | undefined;
  template: string;
}

export interface Sources {
  /** One for each hop that could be fetched and rendered. */
  hops: HopSources[];
  failures: { version: string; problem: ProblemDetails }[];
  /** The present release's template, where the source has it. */
  presentTemplate: string | undefined;
  /** Present when the operator is to change a controller that has no Helm release. */
  adoption?: Adoption;
}

// Each render is a Helm process of its own, and memory is the limit.
const RENDERS_AT_ONCE = 2;

export async function observeSources(
  clients: SourceClients & { kube: KubeClient },
  cluster: Cluster,
  route: string[],
  overrides: JsonObject,
): Promise<Sources> {
  const failures: Sources['failures'] = [];
  const noteFailureOf =
    (version: string) =>
    (error: unknown): undefined => {
      if (!(error instanceof Problem)) throw error;
      failures.push({ version, problem: error.details });
    };
  const fetchOrNote = (hop: HopValues): Promise<HopSources | undefined> =>
    fetchHop(clients, cluster, hop).catch(noteFailureOf(hop.version));
  const { install, owners, kubernetes } = cluster;
  const [hops, presentTemplate] = await Promise.all([
    pMap(valuesAlong(cluster, route, overrides), fetchOrNote, { concurrency: RENDERS_AT_ONCE }),
    clients.source.template(install.version, clients.signal).catch(() => undefined),
  ]);
  const adoption =
    route.length > 0 && !owners.controller && needsAdoption(install.release?.live)
      ? await observeAdoption(clients, install, kubernetes).catch(noteFailureOf(install.valuesVersion))
      : undefined;
  failures.sort((a, b) => route.indexOf(a.version) - route.indexOf(b.version));
  return { hops: hops.filter((hop) => hop !== undefined), failures, presentTemplate, adoption };
}

function valuesAlong({ install, owners }: Cluster, route: string[], overrides: JsonObject): HopValues[] {
  const owner = owners.controller;
  if (owner) refuseDeepValues([install.ownership, install.values], `${owner.kind} ${owner.name}`);
  let previous = { version: install.valuesVersion, values: install.values };
  return route.map((version) => {
    const request = { from: previous.version, to: version, values: previous.values };
    const translated = valuesForHop({ ...request, overrides: version === route.at(-1) ? overrides : {} });
    const hop = { version, valuesBefore: previous.values, ...translated };
    previous = hop;
    return hop;
  });
}

async function fetchHop(clients: SourceClients, { install, kubernetes }: Cluster, hop: HopValues): Promise<HopSources> {
  const { source, helm, signal } = clients;
  const [chart, template] = await Promise.all([
    source.chart(CONTROLLER_CHART, hop.version, signal),
    source.template(hop.version, signal),
  ]);
  const release = { namespace: install.namespace, name: install.releaseName };
  const manifest = await helm.render({ release, chart, values: hop.values, kubernetes });
  const { crds, digest } = await renderCrds(clients, hop.version, kubernetes);
  const conversionService = hasConversionWebhook(hop.version)
    ? webhookServiceIn(manifest, install.namespace)
    : undefined;
  return { ...hop, chartDigest: chart.digest, crdChartDigest: digest, manifest, crds, conversionService, template };
}

/** With every version in. The conversion block is set afterwards, so the release's name does not matter here. */
export async function renderCrds(
  { source, helm, signal }: SourceClients,
  version: string,
  kubernetes: string,
): Promise<{ crds: CrdDefinition[]; digest: string }> {
  const chart = await source.chart(CRD_CHART, version, signal);
  const values = hasConversionWebhook(version) ? { webhook: { enabled: true } } : {};
  const objects = await helm.render({ release: { name: CRD_CHART, namespace: 'default' }, chart, values, kubernetes });
  const crds = objects
    .filter(({ kind }) => kind === 'CustomResourceDefinition')
    .map((crd) => crdDefinitionSchema.parse(crd));
  return { crds, digest: chart.digest };
}

const portsSchema = z.object({ ports: z.array(z.object({ name: z.string().optional(), port: z.number() })) });

function webhookServiceIn(manifest: ManifestObject[], namespace: string): ConversionService | undefined {
  for (const { kind, metadata, spec } of manifest) {
    const ports = kind === 'Service' ? portsSchema.safeParse(spec).data?.ports : undefined;
    const port = ports?.find(({ name }) => name === WEBHOOK_PORT_NAME)?.port;
    if (port) return { name: metadata.name, namespace, port };
  }
  return undefined;
}
