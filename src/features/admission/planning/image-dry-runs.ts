// What a hop to another image will write, as objects that the API server can judge beforehand.
import { imageHop, type Spec } from '../../../api/spec.ts';
import { ownerOfConfig } from '../../../karpenter/ownership.ts';
import type { JsonObject } from '../../../lib/json.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import { canaryClass, canaryPool, canaryPoolOf } from '../../images/planning/canary-objects.ts';
import type { ImageWork } from '../../nodes/planning/goals.ts';
import { probeClaim } from '../../verify/probe-objects.ts';
import type { DryRun } from './dry-runs.ts';

const IDENTITY = { name: 'karpenter-upgrade-canary-dry-run', runId: 'karpenter-upgrade-dry-run', copyOf: '' };

export function imageDryRuns(image: ImageWork, pools: ConfigObject[], spec: Spec, version: string): DryRun[] {
  const { nodeClass, change } = image;
  if (!nodeClass || !change) return [];
  const place = { hop: imageHop(image), namespace: '', source: `${nodeClass.kind} ${image.class}` };
  const pool = canaryPoolOf(pools, image.class, spec.verify.probe.nodePool);
  const copies: JsonObject[] = pool
    ? [
        canaryClass(nodeClass, change.after, IDENTITY),
        canaryPool(pool, IDENTITY, spec.verify),
        probeClaim(pool.raw, IDENTITY.name, version),
      ]
    : [];
  const own: DryRun = { ...place, purpose: 'image', object: nodeClass.raw, patch: { spec: change.after } };
  return [
    ...copies.map((object): DryRun => ({ ...place, purpose: 'canary', object })),
    ...(ownerOfConfig(nodeClass.raw, spec.karpenter.managedBy) ? [] : [own]),
  ];
}
