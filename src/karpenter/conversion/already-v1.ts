import { isObject, valueAt, type JsonObject } from '../../lib/json.ts';
import { UBUNTU_UNPINNED } from './classes.ts';
import { AWS_GROUP, textAt } from './names.ts';
import type { Notes } from './types.ts';

const BETA_POOL_FIELDS = [
  ['spec', 'template', 'spec', 'kubelet'],
  ['spec', 'template', 'spec', 'nodeClassRef', 'apiVersion'],
  ['spec', 'disruption', 'expireAfter'],
];
const RELABELLED = 'Set apiVersion back to v1beta1 and convert that, or move the field by hand.';

/** A v1 pool's spec, with the fields that later releases require. A partial pool, such as a patch, stays as it is. */
export function repairV1Pool(pool: JsonObject, notes: Notes): unknown {
  refuseBetaFields(pool, notes);
  const spec = structuredClone(pool.spec);
  const reference = valueAt(spec, ['template', 'spec', 'nodeClassRef']);
  if (!isObject(reference) || !valueAt(spec, ['template', 'spec', 'requirements'])) return spec;
  reference.group ||= AWS_GROUP;
  reference.kind ||= 'EC2NodeClass';
  const disruption = valueAt(spec, ['disruption']);
  if (isObject(disruption) && disruption.consolidateAfter === undefined) {
    disruption.consolidateAfter = '0s';
    notes.warn(['spec', 'disruption'], 'consolidateAfter is written as 0s: v1 rejects a disruption block without it.');
  }
  return spec;
}

function refuseBetaFields(pool: JsonObject, notes: Notes): void {
  for (const path of BETA_POOL_FIELDS.filter((path) => valueAt(pool, path) !== undefined)) {
    notes.refuse(path, `it says v1, but ${path.join('.')} is a v1beta1 field. ${RELABELLED}`);
  }
  const policy = ['spec', 'disruption', 'consolidationPolicy'];
  if (textAt(pool, policy) === 'WhenUnderutilized') {
    notes.refuse(policy, 'it says v1, which calls WhenUnderutilized WhenEmptyOrUnderutilized. Write that.');
  }
}

export function checkV1Class(nodeClass: JsonObject, notes: Notes): void {
  const terms = valueAt(nodeClass, ['spec', 'amiSelectorTerms']);
  const family = textAt(nodeClass, ['spec', 'amiFamily']);
  if (Array.isArray(terms) && terms.some((term) => textAt(term, ['id']) === 'ami-placeholder')) {
    notes.refuse(['spec', 'amiSelectorTerms'], UBUNTU_UNPINNED);
  }
  const isWhole = valueAt(nodeClass, ['spec', 'subnetSelectorTerms']) !== undefined;
  if (family === 'Ubuntu' || (family && isWhole && terms === undefined)) {
    notes.refuse(['spec', 'amiFamily'], `it says v1, but chooses its image (${family}) as v1beta1 did. ${RELABELLED}`);
  }
}
