import { convertObjects, type ConvertOptions } from '../../karpenter/conversion/index.ts';
import { cleanMetadata } from '../../karpenter/conversion/metadata.ts';
import { nameOf } from '../../karpenter/conversion/names.ts';
import { NODE_CLASS, NODE_POOL, NODE_TEMPLATE, PROVISIONER } from '../../karpenter/names.ts';
import type { JsonObject } from '../../lib/json.ts';

export interface Restoration {
  /** Classes first, so that no pool is ever without its own. */
  objects: JsonObject[];
  warnings: string[];
}

/** The API versions that the cluster serves, by kind. */
export type Served = Record<string, string[] | undefined>;

const SUCCESSORS: Record<string, string> = {
  [PROVISIONER.kind]: NODE_POOL.kind,
  [NODE_TEMPLATE.kind]: NODE_CLASS.kind,
};
const ORDER = [NODE_TEMPLATE, NODE_CLASS, PROVISIONER, NODE_POOL].map(({ kind }) => kind);

export function formatObject(object: JsonObject): string {
  return `${String(object.kind)}/${nameOf(object)}`;
}

/** Without status, and without what the API server and Karpenter wrote into its metadata. */
export function asManifest(object: JsonObject): JsonObject {
  return { apiVersion: object.apiVersion, kind: object.kind, metadata: cleanMetadata(object), spec: object.spec };
}

/** A backup's pools and classes, in the form that the cluster takes now. */
export function restorationOf(saved: JsonObject[], served: Served, options: Omit<ConvertOptions, 'to'>): Restoration {
  const poolVersions = served[NODE_POOL.kind] ?? [];
  const to = poolVersions.includes('v1') ? 'v1' : 'v1beta1';
  // Past 1.0 even v1 objects need converting: their kubelet settings may lie in an annotation that nothing reads.
  const isV1Only = poolVersions.length === 1 && to === 'v1';
  const fits = ({ kind, apiVersion }: JsonObject): boolean =>
    !isV1Only && (served[String(kind)] ?? []).includes(String(apiVersion).split('/')[1] ?? '');
  const labels = new Set(saved.map(formatObject));
  const isSuperseded = (object: JsonObject): boolean =>
    labels.has(formatObject({ ...object, kind: SUCCESSORS[String(object.kind)] }));

  const others = saved.filter((object) => !fits(object) && !isSuperseded(object));
  const { objects, warnings } =
    poolVersions.length > 0
      ? convertObjects(others, { ...options, to })
      : {
          objects: [],
          warnings: others.map((one) => `${formatObject(one)} is left out: the cluster has no CRD for it.`),
        };
  const rank = ({ kind }: JsonObject): number => ORDER.indexOf(String(kind));
  return { objects: [...saved.filter(fits).map(asManifest), ...objects].sort((a, b) => rank(a) - rank(b)), warnings };
}
