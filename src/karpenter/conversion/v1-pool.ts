import type { JsonObject } from '../../lib/json.ts';
import { DEFAULT_EXPIRY } from '../expiry.ts';
import { DO_NOT_DISRUPT } from '../names.ts';
import { DO_NOT_CONSOLIDATE } from '../retired-keys.ts';
import { AWS_GROUP } from './names.ts';
import type { Notes } from './notes.ts';
import type { BetaPoolSpec } from './schemas.ts';
import { strictDuration } from './units.ts';

/** The v1 spec of a pool. Its kubelet settings are left out: they belong to the class. */
export function betaPoolToV1(pool: BetaPoolSpec, notes: Notes): JsonObject {
  const { kubelet, nodeClassRef, ...spec } = pool.template.spec;
  const { expireAfter = DEFAULT_EXPIRY, consolidationPolicy, consolidateAfter, budgets } = pool.disruption ?? {};
  const onlyEmpty = consolidationPolicy === 'WhenEmpty';
  if (onlyEmpty && consolidateAfter === undefined) {
    notes.refuse(['spec', 'disruption'], 'consolidationPolicy is WhenEmpty, and consolidateAfter is missing. Add it.');
  }
  if (expireAfter !== 'Never') {
    notes.warn(
      ['spec', 'disruption', 'expireAfter'],
      `expiry (after ${expireAfter}) is forceful in v1: it ignores budgets, and launches no replacement first. ` +
        'Set expireAfter to Never if nodes must not go that way.',
    );
  }
  return {
    ...pool,
    template: {
      metadata: nodeMetadata(pool.template.metadata, !onlyEmpty && consolidateAfter !== 'Never', notes),
      spec: {
        nodeClassRef: v1Reference(nodeClassRef),
        ...spec,
        expireAfter: duration('expireAfter', expireAfter, notes),
      },
    },
    disruption: {
      consolidationPolicy: onlyEmpty ? 'WhenEmpty' : 'WhenEmptyOrUnderutilized',
      consolidateAfter: duration('consolidateAfter', consolidateAfter ?? '0s', notes),
      budgets,
    },
  };
}

function v1Reference({ apiVersion, kind, name }: BetaPoolSpec['template']['spec']['nodeClassRef']): JsonObject {
  // Beta ignored all but the name, so anything may stand in the other two.
  const isAws = !kind || kind.toLowerCase() === 'ec2nodeclass' || !apiVersion?.includes('/');
  return isAws ? { group: AWS_GROUP, kind: 'EC2NodeClass', name } : { group: apiVersion?.split('/')[0], kind, name };
}

function duration(field: string, text: string, notes: Notes): string | undefined {
  const strict = strictDuration(text);
  if (strict === undefined) {
    notes.refuse(['spec', 'disruption', field], `${field} (${text}) is not a duration. Use h, m and s, or Never.`);
  }
  return strict;
}

type NodeMetadata = BetaPoolSpec['template']['metadata'];

function nodeMetadata(metadata: NodeMetadata, consolidates: boolean, notes: Notes): NodeMetadata {
  const { [DO_NOT_CONSOLIDATE]: value, ...annotations } = metadata?.annotations ?? {};
  if (value === undefined) return metadata;
  // Where it protected nothing, its successor would only keep empty nodes alive.
  const hadEffect = consolidates && value === 'true';
  if (hadEffect) annotations[DO_NOT_DISRUPT] = value;
  notes.warn(
    ['spec', 'template', 'metadata', 'annotations', DO_NOT_CONSOLIDATE],
    hadEffect
      ? `v1 ignores ${DO_NOT_CONSOLIDATE}, so it becomes ${DO_NOT_DISRUPT}, which also keeps drifted nodes.`
      : `${DO_NOT_CONSOLIDATE} is dropped: v1 ignores it, and it had no effect on this pool.`,
  );
  if (Object.keys(annotations).length > 0) return { ...metadata, annotations };
  return metadata?.labels && { labels: metadata.labels };
}
