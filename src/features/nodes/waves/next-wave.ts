// Chooses the nodes of a wave. Each must be free to go now, so that a protected node holds up no other.
import { allowedToDrift } from '../../../karpenter/drift.ts';
import { readEach } from '../../../lib/concurrency.ts';
import type { StepContext } from '../../step.ts';
import { protectionOn } from '../replace/drain.ts';
import { isLeaving, type FleetNode, type FleetState } from '../replace/fleet.ts';
import { podsToMove, type Pod } from '../replace/pods.ts';

const READ_AT_LEAST = 16;

interface Member {
  node: FleetNode;
  pods: Pod[];
}

export interface WaveChoice {
  nodes: FleetNode[];
  /** Why other nodes were passed over. */
  obstacles: string[];
}

function roomByPool({ nodes, pools }: FleetState, now: Date): Map<string, number> {
  const roomOf = (name: string, own: FleetNode[]): number =>
    allowedToDrift(pools.get(name)?.spec, own.length, now) - own.filter(isLeaving).length;
  return new Map([...Map.groupBy(nodes, ({ pool }) => pool)].map(([name, own]) => [name, roomOf(name, own)]));
}

/** `due` is in order of preference. An empty node proves nothing, so a trial takes one only if there is no other. */
export async function chooseWave(
  { kube, clock }: StepContext,
  fleet: FleetState,
  due: FleetNode[],
  { size, isTrial }: { size: number; isTrial: boolean },
): Promise<WaveChoice> {
  const room = roomByPool(fleet, clock.now());
  const [members, empty, obstacles]: [Member[], Member[], Set<string>] = [[], [], new Set()];
  const isFree = (node: FleetNode, pods: Pod[] = []): boolean => {
    const hasRoom = (room.get(node.pool) ?? 0) > 0;
    const obstacle = hasRoom
      ? protectionOn(node, pods, clock.now())
      : `the disruption budgets of NodePool ${node.pool} let no more drifted nodes go just now`;
    if (obstacle) obstacles.add(obstacle);
    return obstacle === undefined;
  };
  const consider = (member: Member): void => {
    const { node, pods } = member;
    if (members.length >= size || !isFree(node, pods)) return;
    if (isTrial && pods.length === 0) return void empty.push(member);
    members.push(member);
    room.set(node.pool, (room.get(node.pool) ?? 0) - 1);
  };
  for (const queue = [...due]; members.length < size && queue.length > 0;) {
    const batch = queue.splice(0, Math.max(size - members.length, READ_AT_LEAST)).filter((node) => isFree(node));
    (await readEach(batch, async (node) => ({ node, pods: await podsToMove(kube, node.name) }))).forEach(consider);
  }
  return {
    nodes: (members.length > 0 ? members : empty.slice(0, size)).map(({ node }) => node),
    obstacles: [...obstacles],
  };
}
