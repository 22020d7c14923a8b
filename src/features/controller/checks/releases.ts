import semver from 'semver';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import {
  eraOf,
  isKnownRelease,
  mayExist,
  minorOf,
  NEWEST_RELEASE,
  OLDEST_RELEASE,
  reasonToAvoid,
  resolveVersion,
  rowOf,
} from '../../../karpenter/releases.ts';
import { obstacleToGoingBack } from '../../../karpenter/routes.ts';
import type { PlanContext } from '../../check.ts';
import { sourceUnavailable } from '../../findings.ts';

export const noSuchRelease = findingKind(
  'NoSuchRelease',
  'Blocker',
  'The target or the running version was never released, or is older than 0.25.',
);
export const unknownRelease = findingKind(
  'UnknownRelease',
  'Risk',
  'The target or the running version is newer than the operator knows. It is treated like the newest known release.',
);
export const releaseToAvoid = findingKind('ReleaseToAvoid', 'Risk', 'The target is a patch with a known fault.');

export function checkReleases({ route: { from, target } }: Pick<PlanContext, 'route'>): Finding[] {
  if (from === target) return [];
  const impossible = [
    ...(mayExist(from) ? [] : [noSuchOrigin(from)]),
    ...(mayExist(target) ? [] : [noSuchTarget(target)]),
  ];
  return impossible.length > 0 ? impossible : [...unknownFindings(from, target), ...faultFindings(target)];
}

function noSuchOrigin(from: string): Finding {
  return noSuchRelease.found(
    semver.lt(from, OLDEST_RELEASE)
      ? {
          message: `Karpenter ${from} is older than ${OLDEST_RELEASE}, where every route starts.`,
          remedy: `Take it to ${OLDEST_RELEASE} by Karpenter's own upgrade guide first.`,
        }
      : {
          message: `The running version is given as ${from}, which was never released.`,
          remedy: "Give the controller's image the tag of the release that it was built from.",
        },
  );
}

function noSuchTarget(target: string): Finding {
  const cause = semver.lt(target, OLDEST_RELEASE) ? `is older than ${OLDEST_RELEASE}` : 'was never released';
  const example = minorOf(rowOf(target) ? target : NEWEST_RELEASE);
  return noSuchRelease.found({
    message: `The target, ${target}, ${cause}.`,
    remedy: `Ask for a release from ${OLDEST_RELEASE} to ${NEWEST_RELEASE}, such as targetVersion: "${example}".`,
  });
}

function unknownFindings(from: string, target: string): Finding[] {
  const unknown = [from, target].filter((version) => !isKnownRelease(version));
  return unknown.map((version) => {
    const nearest = rowOf(version) ? resolveVersion(minorOf(version)) : NEWEST_RELEASE;
    const alternative = version === target ? `, or set targetVersion: "${nearest}"` : '';
    return unknownRelease.found({
      hop: target,
      message: `${version} is newer than this operator knows, and is treated like ${nearest}. Its own stops, values and Kubernetes range are not checked.`,
      remedy: `Use a newer karpenter-upgrade${alternative}. Otherwise read Karpenter's upgrade guide for ${version}.`,
    });
  });
}

function faultFindings(target: string): Finding[] {
  const reason = reasonToAvoid(target);
  if (reason === undefined) return [];
  const minor = minorOf(target);
  const remedy = `Set targetVersion: "${minor}", which takes ${resolveVersion(minor)}.`;
  return [releaseToAvoid.found({ hop: target, message: `${target} is best avoided: ${reason}.`, remedy })];
}

export const noWayBack = findingKind(
  'NoWayBack',
  'Blocker',
  'The target is lower than the running release, and cannot take over from it.',
);
export const downgrade = findingKind(
  'Downgrade',
  'Risk',
  'The target is lower than the running release, and there is a way back to it.',
);

export function checkWayBack({ route: { from, target, direction } }: Pick<PlanContext, 'route'>): Finding[] {
  if (direction === 'up' || !mayExist(from) || !mayExist(target)) return [];
  const obstacle = obstacleToGoingBack(from, target);
  if (obstacle) {
    const message = `There is no way back from ${from} to ${target}: ${obstacle}.`;
    return [noWayBack.found({ message, remedy: 'Choose another spec.targetVersion.' })];
  }
  const message = `${target} is lower than the running ${from}. Fields that ${target} does not know are lost from pools and classes.`;
  return [downgrade.found({ hop: target, message, remedy: 'Check that you really want to downgrade.' })];
}

/** A way back that the releases allow, and the cluster's objects do not. */
export function checkObjectsLeftBehind({ cluster: { pools, claims }, route }: PlanContext): Finding[] {
  const names = [...new Set([...pools.map(({ metadata }) => metadata.name), ...claims.map(({ pool }) => pool)])];
  const leavesPools = route.hops.length > 0 && eraOf(route.target) === 'alpha' && eraOf(route.from) !== 'alpha';
  return noWayBack.foundIf(leavesPools && names.length > 0, {
    message: `${route.target} does not know NodePools, and would orphan ${counted('NodePool', names)} and their nodes.`,
    remedy: `Stay on ${route.from}, or move the workloads back to Provisioners first. Deleting a pool drains all its nodes at once.`,
  });
}

export function checkSources({ sources }: PlanContext): Finding[] {
  // With no hop, these stop the run even when their own hop is not approved yet: without them there is no plan.
  return sources.failures.map(({ version, problem }) =>
    sourceUnavailable.found({ message: `For ${version}, ${problem.object}: ${problem.cause}`, remedy: problem.remedy }),
  );
}
