// A canary is a probe whose pool has a class of its own. It carries the probe's label, so the same sweep removes it.
import type { Spec } from '../../../api/spec.ts';
import { classNameOf } from '../../../karpenter/conversion/names.ts';
import { withClassFields, type ClassFields } from '../../../karpenter/images/class-change.ts';
import { mergeValues } from '../../../karpenter/values/merge.ts';
import type { JsonObject } from '../../../lib/json.ts';
import { millisecondsOf } from '../../../lib/units.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import { poolsToCopy } from '../../verify/planning/probe-pool.ts';
import { probeMetadata, probePool, type ProbeIdentity } from '../../verify/probe-objects.ts';

/** The cheapest ordinary pool of the class, or the probe's own pool if that is one of them. */
export function canaryPoolOf(pools: ConfigObject[], nodeClass: string, preferred?: string): ConfigObject | undefined {
  const canLaunch = ({ raw }: ConfigObject): boolean => classNameOf(raw) === nodeClass;
  return poolsToCopy(pools, { named: undefined, planned: preferred, canLaunch })[0];
}

export function canaryClass(
  { raw, kind, spec }: ConfigObject,
  fields: ClassFields,
  identity: ProbeIdentity,
): JsonObject {
  return { apiVersion: raw.apiVersion, kind, metadata: probeMetadata(identity), spec: withClassFields(spec, fields) };
}

/** No pod keeps the canary, so Karpenter must not take it for an empty node until it has surely been judged. */
export function canaryPool(original: ConfigObject, identity: ProbeIdentity, verify: Spec['verify']): JsonObject {
  const seconds = (2 * (millisecondsOf(verify.soak) + millisecondsOf(verify.timeout))) / 1000;
  return mergeValues(probePool(original, identity), {
    spec: {
      disruption: { consolidateAfter: `${Math.max(600, seconds)}s` },
      template: { spec: { nodeClassRef: { name: identity.name } } },
    },
  });
}
