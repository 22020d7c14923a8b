import semver from 'semver';
import { listOf, type Place, type Statement } from './policy.ts';
import { actionsOf, notAllowed, rightsOf, type Right } from './rights.ts';
import { policiesOf, regionalArn, type Template } from './template.ts';

export interface Installation {
  place: Place;
  clusterName: string;
  /** Absent when Karpenter handles no interruptions. */
  queue: string | undefined;
  /** With none, the template's own node role is meant. */
  nodeRoleArns: readonly string[];
}

/** `targetQueue` comes from spec.karpenter.values, which apply to the last hop alone. */
export function queueOfHop(
  queues: { interruptionQueue?: string | undefined; targetQueue?: string | undefined },
  isLast: boolean,
): string | undefined {
  return (isLast ? (queues.targetQueue ?? queues.interruptionQueue) : queues.interruptionQueue) || undefined;
}

/** Karpenter runs without these: it falls back to built-in prices, and zonal shift is off unless asked for. */
const OPTIONAL_ACTION = /^(pricing|arc-zonal-shift):/;

/** What a release's controller needs: its template's policies, for the queue and node roles that are really used. */
export function neededStatements(template: Template, installation: Installation): Statement[] {
  const { place, clusterName, queue, nodeRoleArns } = installation;
  const statements = policiesOf(template, { place, parameters: { ClusterName: clusterName } }).flatMap(
    (policy) => policy.statements,
  );
  if (statements.length === 0) throw new Error('it holds no policy for the controller');
  return statements.flatMap((statement) => {
    const actions = listOf(statement.Action);
    if (actions.every((action) => action.startsWith('sqs:'))) {
      return queue ? { ...statement, Resource: regionalArn(place, 'sqs', queue) } : [];
    }
    if (nodeRoleArns.length === 0 || actions.some((action) => action !== 'iam:PassRole')) return statement;
    return { ...statement, Resource: nodeRoleArns.length === 1 ? nodeRoleArns[0] : [...nodeRoleArns] };
  });
}

/** The rights without which the release does not work. Zonal shift needs its own once it is turned on. */
export function essentialRights({
  needed,
  usesZonalShift,
}: {
  needed?: readonly Statement[];
  usesZonalShift?: boolean;
}): Right[] {
  return rightsOf(needed ?? []).filter(
    ({ action }) => !OPTIONAL_ACTION.test(action) || (usesZonalShift && action.startsWith('arc-zonal-shift:')),
  );
}

/** Follows an action that both sides have, on other resources or conditions. */
export const CHANGE_OF_SCOPE = ' (change of scope)';

/** The actions that `wanted` grants beyond `held`, for people to read. */
export function actionsBeyond(wanted: readonly Statement[], held: readonly Statement[], place: Place): string[] {
  const present = new Set(actionsOf(rightsOf(held)));
  return actionsOf(notAllowed(rightsOf(wanted), held, place)).map((action) =>
    present.has(action) ? action + CHANGE_OF_SCOPE : action,
  );
}

/** From 1.3 the controller tries its rights at start-up and remembers a refusal. Earlier ones simply try again. */
export function remembersRefusals(version: string): boolean {
  return semver.gte(version, '1.3.0');
}
