import { GROUP, PROBE_LABEL, RUN_LABEL } from '../../api/resource.ts';
import type { Spec } from '../../api/spec.ts';
import { NODE_POOL } from '../../karpenter/names.ts';
import { replacementClaim } from '../../karpenter/replacement-claim.ts';
import { asList, asMap } from '../../karpenter/values/tree.ts';
import { valueAt, type JsonObject } from '../../lib/json.ts';
import type { ConfigObject } from '../../observe/objects.ts';

export interface ProbeIdentity {
  name: string;
  runId: string;
  /** The name of the pool that is copied. */
  copyOf: string;
}

export const COPY_OF = `${GROUP}/copy-of`;

// If the operator never comes back, the pod ends and Karpenter removes the empty node by itself.
const POD_LIFETIME_SECONDS = 3600;
const EMPTY_SECONDS = 600;

const objectAt = (root: unknown, ...path: string[]): JsonObject => asMap(valueAt(root, path));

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
  return { apiVersion: original.raw.apiVersion, kind: original.kind, metadata: probeMetadata(identity), spec };
}

/** The claim that Karpenter would make from the probe's pool, for the cheapest node that it allows. */
export function probeClaim(pool: JsonObject, name: string, version: string): JsonObject {
  const node = { labels: {}, capacity: {} };
  return replacementClaim({ name, pool, version, node, selectedKeys: [], sameType: false });
}

export function probePod(identity: ProbeIdentity, { labels, image, resources }: Spec['verify']['probe']): JsonObject {
  const least = { cpu: '10m', memory: '16Mi' };
  // A Fargate profile for the operator's namespace would otherwise take the pod.
  const annotations = { 'eks.amazonaws.com/compute-type': 'ec2', [COPY_OF]: identity.copyOf };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...probeMetadata(identity, labels), annotations },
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
          image,
          resources: resources ?? { requests: least, limits: least },
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
        },
      ],
    },
  };
}

export function probeMetadata({ name, runId }: ProbeIdentity, labels: Record<string, string> = {}): JsonObject {
  return { name, labels: { ...labels, [PROBE_LABEL]: name, [RUN_LABEL]: runId } };
}
