import semver from 'semver';
import { hasMilestone, type Milestone } from './milestones.ts';
import { entersEra, eraOf, hasConversionWebhook, hasReached, minorOf, type Era } from './releases.ts';

export interface Route {
  from: string;
  target: string;
  direction: 'up' | 'down';
  /** Empty when there is nothing to do, or no way to do it. The first may be `from` itself. */
  hops: string[];
}

export interface Hop {
  from: string;
  to: string;
  isFirst: boolean;
  isLast: boolean;
}

export function hopsOf({ from, hops }: Route): Hop[] {
  return hops.map((to, index) => ({
    from: hops[index - 1] ?? from,
    to,
    isFirst: index === 0,
    isLast: index === hops.length - 1,
  }));
}

/** The version of the hop that brings an era; undefined when the route has none. */
export function hopEntering(route: Route, era: Era): string | undefined {
  return hopsOf(route).find(({ from, to }) => entersEra(from, to, era))?.to;
}

export function hopBringing(route: Route, milestone: Milestone): string | undefined {
  return hopsOf(route).find(({ from, to }) => !hasMilestone(from, milestone) && hasMilestone(to, milestone))?.to;
}

export type HopPart = 'controller' | 'crds' | 'crds-without-conversion';

export interface Move {
  from: string;
  to: string;
  /** The CRDs convert through a webhook that is up, before the move. */
  converting: boolean;
}

/** The order that never leaves a controller without its CRDs, nor a CRD with a webhook that is not there. */
export function orderOfHop(move: Move): HopPart[] {
  if (!hasConversionWebhook(move.to)) {
    return semver.lt(move.to, move.from) && !move.converting ? ['controller', 'crds'] : ['crds', 'controller'];
  }
  // Every object is stored as v1 there, so nothing calls the webhook before it is up.
  if (eraOf(move.from) === 'v1') return ['crds', 'controller'];
  return move.converting ? orderWhileConverting(move) : orderToStartConverting(move);
}

function orderWhileConverting({ from, to }: Move): HopPart[] {
  return minorOf(from) !== minorOf(to) && semver.gt(to, from) ? ['crds', 'controller'] : ['controller', 'crds'];
}

/** A later minor cannot provision without its own CRDs, and those cannot serve v1 before its webhook is up. */
function orderToStartConverting({ from, to }: Move): HopPart[] {
  return minorOf(from) === minorOf(to) ? ['controller', 'crds'] : ['crds-without-conversion', 'controller', 'crds'];
}

/**
 * Whether the CRDs and the controller may share a commit. Without conversion, neither order loses anything, although a
 * controller that comes first may launch no node until its CRDs follow. With conversion, one order leaves a CRD pointing
 * at a webhook that is not there, or a controller on CRDs that store another version.
 */
export function isOrderFree({ from, to }: Pick<Move, 'from' | 'to'>): boolean {
  return eraOf(to) === 'v1' && hasReached(from, 'beta+v1');
}

/** Undoes a move. CRDs that convert go back after the controller that serves them; others, before the webhook goes. */
export function orderOfUndo({ to, converting }: Move): ('controller' | 'crds')[] {
  return converting && eraOf(to) !== 'v1' ? ['controller', 'crds'] : ['crds', 'controller'];
}
