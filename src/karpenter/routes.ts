import semver from 'semver';
import { Refusal } from '../api/problem.ts';
import { hasMilestone } from './milestones.ts';
import { entersEra, eraOf, hasReached, lastOfEra, minorOf, MINORS, newestOf, rowOf, type Minor } from './releases.ts';

/** The version of each hop from one exact release to another. Refuses a way back that does not exist. */
export function routeBetween(from: string, to: string): string[] {
  if (semver.eq(from, to)) return [];
  if (semver.gt(to, from)) return [...stopsBetween(from, to), to];
  const obstacle = obstacleToGoingBack(from, to);
  if (obstacle) throw new Refusal(`There is no way back from ${from} to ${to}: ${obstacle}.`);
  return eraOf(from) === 'v1' && eraOf(to) === 'beta' ? [lastOfEra('beta+v1'), to] : [to];
}

function stopsBetween(from: string, to: string): string[] {
  const mustStopAt = (row: Minor): boolean =>
    row.stop !== undefined && semver.lt(from, `${row.minor}.${row.stop.fromPatch}`) && isPast(to, row);
  const stops = MINORS.filter(mustStopAt).map(newestOf);
  if (entersEra(from, to, 'beta+v1')) stops.push(lastBetaStop(from));
  return stops.filter((stop) => semver.gt(stop, from)).sort(semver.compare);
}

/** Any beta minor will do before 1.0, at its newest patch, so a beta cluster stays on its own. */
function lastBetaStop(from: string): string {
  const row = rowOf(from);
  return row?.era === 'beta' ? newestOf(row) : lastOfEra('beta');
}

function isPast(version: string, row: Minor): boolean {
  return minorOf(version) !== row.minor && semver.gt(version, newestOf(row));
}

/** Why a route stops at this release, for a hop that is not the target. */
export function reasonToStop(version: string): string {
  return rowOf(version)?.stop?.why ?? 'it converts objects between v1beta1 and v1, and is the way back from 1.0';
}

/** Why the lower release cannot follow the higher one; undefined when it can. */
export function obstacleToGoingBack(from: string, to: string): string | undefined {
  if (minorOf(from) === minorOf(to) || eraOf(to) === 'v1') return undefined;
  if (eraOf(from) === 'alpha') {
    const losesMachines = hasMilestone(from, 'machines') && !hasMilestone(to, 'machines');
    return losesMachines ? `${minorOf(to)} cannot remove the Machines that ${minorOf(from)} has made` : undefined;
  }
  return obstacleFromLaterEra(from, to);
}

function obstacleFromLaterEra(from: string, to: string): string | undefined {
  const row = rowOf(to);
  if (row === undefined || !isWithinReach(from, row))
    return `${minorOf(to)} cannot manage what ${minorOf(from)} has made`;

  const leavesEra = row.era === 'alpha' || hasReached(from, 'beta+v1');
  const firstPatch = (leavesEra ? row.returnFromPatch : row.hashVersionFromPatch) ?? 0;
  if (semver.patch(to) >= firstPatch) return undefined;
  const danger = leavesEra ? `cannot read what ${minorOf(from)} stored` : 'may drift every node';
  return `patches before ${row.minor}.${firstPatch} ${danger}, so choose ${newestOf(row)}`;
}

function isWithinReach(from: string, row: Minor): boolean {
  if (row.era === 'alpha') return eraOf(from) === 'alpha+beta' && row.returnFromPatch !== undefined;
  return row.era !== 'alpha+beta' || eraOf(from) === 'beta';
}
