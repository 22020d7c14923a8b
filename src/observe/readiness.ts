import { NODE_CLASS, NODE_POOL } from '../karpenter/names.ts';
import { hasReached } from '../karpenter/releases.ts';
import { valueAt } from '../lib/json.ts';
import type { ConfigObject } from './objects.ts';

export const UNSEEN = 'has not looked at it yet';
const RESOLVED_FIELDS = ['subnets', 'securityGroups', 'amis'];

/** Why a pool or class cannot launch nodes. Before they had conditions, a class showed it by what it had resolved. */
function faultOf({ kind, status }: ConfigObject, needsCondition: boolean): string | undefined {
  const ready = status.conditions.find(({ type }) => type === 'Ready');
  if (ready?.status === 'True') return undefined;
  if (ready) {
    const cause = status.conditions.find(({ type, status }) => type !== 'Ready' && status === 'False') ?? ready;
    return [cause.reason, cause.message].filter(Boolean).join(': ') || 'not ready';
  }
  if (needsCondition) return 'no Ready condition yet';
  const unresolved = RESOLVED_FIELDS.filter((field) => !Array.isArray(status[field]) || status[field].length === 0);
  return kind === NODE_CLASS.kind && unresolved.length > 0 ? `no ${unresolved.join(', ')} found` : undefined;
}

export function formatObject({ kind, metadata }: ConfigObject): string {
  return `${kind} ${metadata.name}`;
}

/** The pools and classes that are not ready, as `Kind name`, each with the reason. */
export function unreadyObjects(objects: ConfigObject[], needsCondition: boolean): Map<string, string> {
  const faults = new Map(objects.map((object) => [formatObject(object), faultOf(object, needsCondition)]));
  for (const pool of objects.filter(({ kind }) => kind === NODE_POOL.kind)) {
    const nodeClass = `${NODE_CLASS.kind} ${String(valueAt(pool.spec, ['template', 'spec', 'nodeClassRef', 'name']))}`;
    if (!faults.has(nodeClass)) faults.set(formatObject(pool), `${nodeClass} does not exist`);
    else if (faults.get(nodeClass)) faults.set(formatObject(pool), `${nodeClass} is not ready`);
  }
  return new Map([...faults].filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/**
 * The same, as this release sees them. A new leader takes seconds to look, and until then the conditions are its
 * predecessor's. From 1.1 they name the generation that they are about, which tells them from those of 1.0.
 */
export function unreadyUnder(version: string, objects: ConfigObject[]): Map<string, string> {
  const unseen = objects.filter(
    ({ metadata, status }) =>
      hasReached(version, 'v1') &&
      !metadata.deletionTimestamp &&
      status.conditions.find(({ type }) => type === 'Ready')?.observedGeneration !== metadata.generation,
  );
  return new Map([
    ...unseen.map((object) => [formatObject(object), `Karpenter ${version} ${UNSEEN}`] as const),
    ...unreadyObjects(objects, hasReached(version, 'beta+v1')),
  ]);
}
