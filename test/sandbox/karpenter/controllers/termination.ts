import { DO_NOT_DISRUPT, NODE_CLASS, TERMINATION } from '../model/keys.ts';
import { annotationOf, labelOf } from '../model/objects.ts';
import type { Claim, Node, Pod } from '../model/objects.ts';
import { tolerates } from '../model/selectors.ts';
import { millisecondsOf } from '../model/units.ts';
import { hasStatus, tolerate } from '../runtime/api.ts';
import type { Cluster } from './cluster.ts';
import { removeFinalizer, setClosed } from './writes.ts';

const EVICTION_RETRY_MS = 1000;
export const DO_NOT_EVICT = 'karpenter.sh/do-not-evict';

/** DaemonSet and static pods go with their node. */
export function isMovable({ metadata }: Pod): boolean {
  return !metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node');
}

function blocksDrain({ traits }: Cluster, pod: Pod): boolean {
  if (traits.v1Api) return annotationOf(pod, DO_NOT_DISRUPT) === 'true';
  return traits.doNotEvictBlocksDrain && annotationOf(pod, DO_NOT_EVICT) === 'true';
}

function isPastGrace(claim: Claim | undefined): boolean {
  const since = claim?.metadata.deletionTimestamp;
  return since !== undefined && Date.now() - Date.parse(since) > millisecondsOf(claim?.spec.terminationGracePeriod);
}

async function evict(cluster: Cluster, pod: Pod, force: boolean): Promise<void> {
  const { api } = cluster.process;
  const { name, namespace, deletionTimestamp } = pod.metadata;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  if (deletionTimestamp) return;
  if (force) return void (await api.delete(path).catch(tolerate(404)));
  if (blocksDrain(cluster, pod)) return;
  try {
    await api.create(`${path}/eviction`, { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } });
  } catch (error) {
    if (!hasStatus(error, 429) && !hasStatus(error, 404)) throw error;
  }
}

/** Drains a deleted Node, terminates its instance, and only then lets it go. */
export async function terminateNode(cluster: Cluster, found: Node): Promise<number | void> {
  if (!found.metadata.finalizers?.includes(TERMINATION)) return;
  if (cluster.traits.classLabel && !labelOf(found, NODE_CLASS)) return;
  const { providerID } = found.spec;
  const fleet = cluster.fleets.find(({ dialect }) => labelOf(found, dialect.poolLabel)) ?? cluster.fleets[0];
  if (!fleet) return;
  const [claim] = fleet.claimsOfInstance(providerID);
  if (claim) await fleet.claims?.delete(claim);
  const node = await setClosed(cluster, fleet.dialect, found, true);
  const closing = [fleet.dialect.leavingTaint ?? { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }];
  const pods = cluster.podsOn(node.metadata.name).filter((pod) => isMovable(pod) && !tolerates(pod, closing));
  if (pods.length > 0 && cluster.instanceOf(providerID)) {
    for (const pod of pods) await evict(cluster, pod, isPastGrace(claim));
    return EVICTION_RETRY_MS;
  }
  await cluster.terminate(providerID);
  await removeFinalizer(cluster.nodes, node, TERMINATION);
  cluster.log(`deleted node ${node.metadata.name}`);
}
