import { counted } from '../../api/finding.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { cleanMetadata, withoutKeys } from '../../karpenter/conversion/metadata.ts';
import { nameOf } from '../../karpenter/conversion/names.ts';
import { formatOwner, OWNER_MARKS, ownerOfConfig, type ManagedBy, type Owner } from '../../karpenter/ownership.ts';
import { isObject, valueAt, type JsonObject } from '../../lib/json.ts';
import { isAppliedAsBeta, readInventory } from '../../observe/applied-version.ts';
import type { ConfigObject } from '../../observe/objects.ts';
import { observeSync } from '../../observe/owner-sync.ts';
import type { PendingChange, StepContext, Waiting } from '../step.ts';
import { poolInstructionsFor } from './instructions.ts';
import { pendingChangeOf, waitingFor } from './publication.ts';

export interface PoolChange {
  /** Tells it from the hop's other changes. */
  name: string;
  title: string;
  owners: Owner[];
  /** Whole pools and classes as they should be. Live ones will do: status and server fields are taken off. */
  objects: JsonObject[];
  /** One sentence on why, and on anything else that the owner must do. */
  reason: string;
}

export function poolChange({ name, title, owners, objects, reason }: PoolChange, hop: string): PendingChange {
  const names = objects.map((object) => `${String(object.kind)} ${nameOf(object)}`);
  const summary = `Apply ${counted('object', names)} as published. ${reason}`;
  const explanation = {
    title,
    why: reason,
    safety: 'Each object is changed in place and keeps its name, so none is deleted. The run has a backup of them all.',
    next: `Once this is live, the run goes on with the hop to ${hop}.`,
  };
  const edits = { owners: distinct(owners), objects: objects.map(asManifest) };
  return pendingChangeOf(edits, { id: `${hop}-${name}`, summary, explanation }, poolInstructionsFor(edits.owners));
}

function distinct(owners: Owner[]): Owner[] {
  return [...new Map(owners.map((owner) => [formatOwner(owner), owner])).values()];
}

/** Waits for other owners to apply pools and classes, which are published as `pools.yaml`. */
export function awaitPoolChange(context: StepContext, change: PoolChange): Promise<Waiting> {
  return awaitObjects(context, poolChange(change, context.hop));
}

export async function awaitObjects({ kube }: StepContext, change: PendingChange): Promise<Waiting> {
  const { owners = [], objects = [], classes = [] } = change.edits ?? {};
  const specs = [...objects.map(({ spec }) => spec), ...classes.flatMap(({ before, after }) => [before, after])];
  const userData = specs.map((spec) => ({ userData: valueAt(spec, ['userData']) }));
  const sync = await observeSync(
    kube,
    distinct(owners).map((owner) => ({ owner })),
    userData,
  );
  return waitingFor(change, `Waiting for ${change.owner}: ${change.summary}`, sync);
}

export function asManifest(object: JsonObject): JsonObject {
  const { labels, annotations, ...metadata } = cleanMetadata(object);
  const own = (marks: unknown): JsonObject | undefined => {
    const kept = withoutKeys(isObject(marks) ? marks : {}, OWNER_MARKS);
    return Object.keys(kept).length > 0 ? kept : undefined;
  };
  const { apiVersion, kind, spec } = object;
  return { apiVersion, kind, metadata: { ...metadata, labels: own(labels), annotations: own(annotations) }, spec };
}

/** One write to a pool or class. With an owner it is published; without, the operator makes it. */
export interface Write {
  owner: Owner | undefined;
  /** The whole object, as it should be. */
  object: JsonObject;
  make?(): Promise<unknown>;
}

/** The objects whose owners would put v1beta1 back, and after 1.0 fail to apply them at all. */
export async function findAppliedAsBeta(
  kube: KubeClient,
  objects: ConfigObject[],
  managedBy: ManagedBy,
): Promise<ConfigObject[]> {
  const owned = objects.flatMap((object) => {
    const owner = ownerOfConfig(object.raw, managedBy);
    return owner ? [{ owner, object }] : [];
  });
  const groups = [...Map.groupBy(owned, ({ owner }) => formatOwner(owner)).values()];
  const found = groups.map(async (members) => {
    const inventory = members[0] && (await readInventory(kube, members[0].owner, members[0].object));
    return members.map(({ object }) => object).filter((object) => inventory && isAppliedAsBeta(object, inventory));
  });
  return (await Promise.all(found)).flat();
}

/**
 * The writes that are due, of rounds that each depend on those before. The operator's own come first. An owner is
 * given as many rounds at once as are its alone, so that they take one commit.
 */
export function writesDue(rounds: Write[][]): Write[] {
  const [first = [], ...later] = rounds.filter((round) => round.length > 0);
  const own = first.filter(({ owner }) => !owner);
  if (own.length > 0) return own;
  const owners = (writes: Write[]): Set<string> =>
    new Set(writes.map(({ owner }) => (owner ? formatOwner(owner) : '')));
  const end = later.findIndex((round) => owners([...first, ...round]).size > 1);
  return [...first, ...later.slice(0, end < 0 ? undefined : end).flat()];
}
