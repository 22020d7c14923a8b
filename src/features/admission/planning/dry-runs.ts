// What a run will write, as objects that the API server can judge before the first hop.
import { orRefusal, Refusal } from '../../../api/problem.ts';
import { GROUP, RUN_LABEL } from '../../../api/resource.ts';
import { planKubeletMove } from '../../../karpenter/conversion/index.ts';
import { countsByPool } from '../../../karpenter/conversion/kubelet-move.ts';
import { crdObject, withConversion } from '../../../karpenter/crds.ts';
import { KEEP_POLICY } from '../../../karpenter/helm-marks.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import type { ManifestObject } from '../../../karpenter/manifest.ts';
import { replacementClaim } from '../../../karpenter/replacement-claim.ts';
import { asMap } from '../../../karpenter/values/tree.ts';
import { valueAt, type JsonObject } from '../../../lib/json.ts';
import type { HopSources } from '../../../observe/sources.ts';
import { hopThatLeavesAlpha, objectsAhead, successorsAhead } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';
import { plannedProbePool } from '../../verify/planning/probe-pool.ts';
import { probePod, probePool } from '../../verify/probe-objects.ts';

export type Purpose =
  | 'secret'
  | 'probePod'
  | 'probePool'
  | 'converted'
  | 'replacement'
  | 'crd'
  | 'chart'
  | 'controllerPod'
  | 'canary'
  | 'image';

export interface DryRun {
  purpose: Purpose;
  /** The first hop that needs it. */
  hop: string;
  object: JsonObject;
  /** For an object of a namespaced kind that names none. */
  namespace: string;
  /** The object that it is made from, as `Kind name`. */
  source?: string;
  /** Tried first, for an object that may exist already. */
  patch?: JsonObject;
}

const NAME = 'karpenter-upgrade-dry-run';

export function dryRunsOf(context: PlanContext, operatorNamespace: string): DryRun[] {
  const { cluster, route, sources } = context;
  const [hop] = route.hops;
  if (!hop) return [];
  return [
    ...secretsOf(context, hop, operatorNamespace),
    ...probeOf(context, hop, operatorNamespace),
    ...convertedObjectsOf(context),
    ...replacementsOf(context),
    // What another owner applies is judged under that owner's name, which a dry run here cannot take.
    ...(cluster.owners.crds ? [] : sources.hops.flatMap(crdsOf)),
    ...(cluster.owners.controller ? [] : sources.hops.flatMap((next) => chartOf(next, cluster.install.namespace))),
  ];
}

/** Policies commonly exempt Helm's records by their name or labels, so the trial has those of a real one. */
function secretsOf({ cluster: { install, owners } }: PlanContext, hop: string, operatorNamespace: string): DryRun[] {
  const secret = (namespace: string, type: string, name: string, labels: JsonObject): DryRun => ({
    purpose: 'secret',
    hop,
    namespace,
    object: { apiVersion: 'v1', kind: 'Secret', type, metadata: { name, labels } },
  });
  const record = secret(operatorNamespace, `${GROUP}/data`, NAME, { [RUN_LABEL]: NAME });
  if (owners.controller) return [record];
  const { namespace, releaseName } = install;
  const labels = { owner: 'helm', name: releaseName, status: 'pending-upgrade', version: '0' };
  return [record, secret(namespace, 'helm.sh/release.v1', `sh.helm.release.v1.${releaseName}.v0`, labels)];
}

function probeOf(context: PlanContext, hop: string, namespace: string): DryRun[] {
  const { provisioning, probe } = context.spec.verify;
  const pool = provisioning ? plannedProbePool(context, hop) : undefined;
  if (!pool) return [];
  const identity = { name: 'karpenter-upgrade-probe-dry-run', runId: NAME, copyOf: pool.metadata.name };
  const source = `${pool.kind} ${identity.copyOf}`;
  return [
    { purpose: 'probePod', hop, namespace, object: probePod(identity, probe) },
    { purpose: 'probePool', hop, namespace, object: probePool(pool, identity), source },
  ];
}

/** Those of a version that is not served yet cannot be judged, and are passed over when they are tried. */
function convertedObjectsOf(context: PlanContext): DryRun[] {
  const { cluster, route } = context;
  const made = (hop: string | undefined, make: () => JsonObject[]): DryRun[] =>
    hop ? make().map((object) => ({ purpose: 'converted', hop, namespace: '', object })) : [];
  const splitClasses = (): JsonObject[] => {
    const { pools, classes } = objectsAhead(context);
    // A copy has the form of its original, so before 1.0 it is not yet what the run will create.
    if (!classes.every(({ apiVersion }) => String(apiVersion).endsWith('/v1'))) return [];
    // What cannot be converted has a blocker of its own.
    const move = orRefusal(() => planKubeletMove(pools, classes, countsByPool(cluster.claims)));
    return move instanceof Refusal ? [] : move.newClasses;
  };
  return [
    ...made(hopThatLeavesAlpha(context)?.to, () => successorsAhead(context)),
    ...made(hopEntering(route, 'v1'), splitClasses),
  ];
}

function replacementsOf({ cluster, route, spec }: PlanContext): DryRun[] {
  const hop = { None: undefined, Expiring: hopEntering(route, 'beta+v1'), All: route.hops.at(-1) }[spec.nodes.replace];
  const inUse = new Set(cluster.claims.map(({ pool }) => pool));
  if (!hop) return [];
  return cluster.pools
    .filter(({ metadata }) => inUse.has(metadata.name))
    .map(({ raw, kind, metadata }) => {
      const order = { name: NAME, pool: raw, version: route.from, selectedKeys: [], sameType: true };
      const object = replacementClaim({ ...order, node: { labels: {}, capacity: {} } });
      return { purpose: 'replacement', hop, namespace: '', object, source: `${kind} ${metadata.name}` };
    });
}

/** A later schema may be invalid until earlier steps have run, so a CRD that exists is only asked to take a change. */
function crdsOf({ version: hop, crds }: HopSources): DryRun[] {
  return crds
    .filter(({ metadata }) => metadata.name.includes('.karpenter.'))
    .map(({ metadata, spec }) => ({
      purpose: 'crd',
      hop,
      namespace: '',
      object: crdObject(withConversion(spec, undefined), metadata),
      patch: { metadata: { annotations: KEEP_POLICY } },
    }));
}

function chartOf({ version: hop, manifest }: HopSources, namespace: string): DryRun[] {
  // LimitRanges and Pod Security judge a pod, and let any Deployment through.
  const podOf = ({ metadata, spec }: ManifestObject): DryRun => {
    const template = asMap(valueAt(spec, ['template']));
    const identity = { apiVersion: 'v1', kind: 'Pod', metadata: { ...asMap(template.metadata), name: NAME } };
    const object = { ...template, ...identity };
    return { purpose: 'controllerPod', hop, namespace, object, source: `Deployment ${namespace}/${metadata.name}` };
  };
  return [
    ...manifest
      .filter(({ kind }) => kind !== 'CustomResourceDefinition')
      .map((object): DryRun => ({ purpose: 'chart', hop, namespace, object, patch: object })),
    ...manifest.filter(({ kind }) => kind === 'Deployment').map(podOf),
  ];
}
