import { z } from 'zod';
import { PROVISIONER_LABEL } from '../../../karpenter/names.ts';
import { defineNote, type StepContext } from '../../step.ts';
import { renewableClaims } from '../checks/expiry.ts';
import { isStatic } from '../checks/replacement.ts';
import { isLeaving, type FleetNode, type FleetState } from './fleet.ts';
import { MADE_BY, makerOf } from './marks.ts';

export const scopeSchema = z.enum(['Alpha', 'Expiring', 'All']);

/** Which nodes are replaced: those of Provisioners, or those that `spec.nodes.replace` asks for. */
export type ReplacementScope = z.infer<typeof scopeSchema>;

/** The nodes that a step is to replace. They are recorded before any is touched. */
export interface Selection {
  total: number;
  /** Those that still exist, oldest first. */
  left: FleetNode[];
  /** Absent when the record is up to date. */
  record?: () => Promise<void>;
}

function candidatesOf(scope: ReplacementScope, fleet: FleetState, context: StepContext): FleetNode[] {
  const nodes = fleet.nodes.filter((node) => !isLeaving(node));
  if (scope === 'Alpha') return nodes.filter(({ labels }) => PROVISIONER_LABEL in labels);
  // A replacement that an earlier run left ready is put to use, not replaced in its turn.
  const standingBy = new Set(nodes.map(({ replacement }) => replacement?.nodeName));
  const replaceable = nodes.filter(({ name, pool, labels, annotations }) => {
    const found = fleet.pools.get(pool);
    const isNew = annotations[MADE_BY] === makerOf(context) || standingBy.has(name);
    return found && !isStatic(found) && !isNew && !(PROVISIONER_LABEL in labels);
  });
  if (scope === 'All') return replaceable;
  const due = new Set(renewableClaims({ ...fleet, pools: [...fleet.pools.values()] }, context.clock.now()));
  return replaceable.filter(({ claim }) => claim && due.has(claim));
}

/** `All` means the nodes that were there at the start. The other scopes take in nodes that join or fall due later. */
export function selectNodes(scope: ReplacementScope, fleet: FleetState, context: StepContext): Selection {
  const note = defineNote(`replace:${context.hop}:${scope}`, z.array(z.string()));
  const recorded = context.notes.read(note);
  const candidates = recorded && scope === 'All' ? [] : candidatesOf(scope, fleet, context);
  const ids = new Set([...(recorded ?? []), ...candidates.map(({ id }) => id)]);
  return {
    total: ids.size,
    left: fleet.nodes.filter(({ id }) => ids.has(id)),
    record: ids.size > (recorded?.length ?? 0) ? () => context.notes.write(note, [...ids]) : undefined,
  };
}
