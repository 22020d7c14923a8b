import { PROBE_LABEL, RUN_LABEL } from '../../api/resource.ts';
import { NODE_POOL } from '../../karpenter/names.ts';
import { asList, asMap } from '../../karpenter/values/tree.ts';
import { valueAt, type JsonObject } from '../../lib/json.ts';
import type { ConfigObject } from '../../observe/objects.ts';
import { labelOfObject } from '../../observe/readiness.ts';

export interface ProbeIdentity {
  name: string;
  runId: string;
}

// Only the node has to become Ready, so it does not matter whether this can be pulled.
const PAUSE_IMAGE = 'registry.k8s.io/pause:3.10';
// If the operator never comes back, the pod ends and Karpenter removes the empty node by itself.
const POD_LIFETIME_SECONDS = 3600;
const EMPTY_SECONDS = 600;

const objectAt = (root: unknown, ...path: string[]): JsonObject => asMap(valueAt(root, path));

/** A pool that is known to work and is the least likely to be special: ready, in use, and with no taints. */
export function poolToCopy(pools: ConfigObject[], unready: Map<string, string>): ConfigObject | undefined {
  const rank = (pool: ConfigObject): number =>
    Number(pool.kind !== NODE_POOL.kind) * 4 +
    Number([undefined, '0'].includes(objectAt(pool.status, 'resources').cpu as string | undefined)) * 2 +
    Number(asList(objectAt(pool.spec, 'template', 'spec').taints ?? pool.spec.taints).length > 0);
  return pools
    .filter((pool) => !unready.has(labelOfObject(pool)) && !pool.metadata.deletionTimestamp)
    .sort((a, b) => rank(a) - rank(b))[0];
}

/** The original's way of launching, with a label that only the probe's pod selects and a taint that repels the rest. */
export function probePool(original: ConfigObject, identity: ProbeIdentity): JsonObject {
  const labels = { [PROBE_LABEL]: identity.name };
  const tainted = (spec: JsonObject): JsonObject => ({
    ...spec,
    taints: [...asList(spec.taints), { key: PROBE_LABEL, effect: 'NoSchedule' }],
  });
  const { limits: _limits, weight: _weight, consolidation: _consolidation, ...alpha } = original.spec;
  const spec =
    original.kind === NODE_POOL.kind
      ? {
          disruption: { consolidationPolicy: 'WhenEmpty', consolidateAfter: `${EMPTY_SECONDS}s` },
          template: {
            metadata: { labels: { ...objectAt(original.spec, 'template', 'metadata', 'labels'), ...labels } },
            spec: tainted(objectAt(original.spec, 'template', 'spec')),
          },
        }
      : { ...tainted(alpha), labels: { ...objectAt(alpha, 'labels'), ...labels }, ttlSecondsAfterEmpty: EMPTY_SECONDS };
  return { apiVersion: original.raw.apiVersion, kind: original.kind, metadata: metadataOf(identity), spec };
}

export function probePod(identity: ProbeIdentity): JsonObject {
  const resources = { cpu: '10m', memory: '16Mi' };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    // A Fargate profile for the operator's namespace would otherwise take the pod.
    metadata: { ...metadataOf(identity), annotations: { 'eks.amazonaws.com/compute-type': 'ec2' } },
    spec: {
      nodeSelector: { [PROBE_LABEL]: identity.name },
      tolerations: [{ operator: 'Exists' }],
      activeDeadlineSeconds: POD_LIFETIME_SECONDS,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      securityContext: { runAsNonRoot: true, runAsUser: 65535, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: 'pause',
          image: PAUSE_IMAGE,
          resources: { requests: resources, limits: resources },
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        },
      ],
    },
  };
}

function metadataOf({ name, runId }: ProbeIdentity): JsonObject {
  return { name, labels: { [PROBE_LABEL]: name, [RUN_LABEL]: runId } };
}
