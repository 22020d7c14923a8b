import semver from 'semver';
import { findingKind, type Finding } from '../../../api/finding.ts';
import { RETRY_ANNOTATION, type KarpenterUpgrade } from '../../../api/resource.ts';
import { minorOf, MINORS, NEWEST_RELEASE, reasonToAvoid, resolveVersion, rowOf } from '../../../karpenter/releases.ts';
import type { Install } from '../../../observe/install.ts';
import { controllerDegraded } from '../../controller/checks/health.ts';
import { releaseToAvoid } from '../../controller/checks/releases.ts';
import { lastSuccessIn } from './runs.ts';

export const controllerUnavailable = findingKind(
  'ControllerUnavailable',
  'Blocker',
  'From `check`: no pod of the controller is ready, so no node is launched.',
);
export const controllerPutBack = findingKind(
  'ControllerPutBack',
  'Risk',
  'From `check`: something has put the controller on an older release than the last run left it on.',
);
export const releaseOutOfSupport = findingKind(
  'ReleaseOutOfSupport',
  'Warning',
  "From `check`: Karpenter's maintainers no longer publish fixes for the running release.",
);

export function readinessFindings({ namespace, fullName, pods, deployment, ...versions }: Install): Finding[] {
  const ready = pods.filter((pod) => pod.ready).length;
  const { replicas } = deployment.spec;
  const trouble = pods.find((pod) => !pod.ready && pod.trouble);
  const isRollingOut = versions.version !== versions.declaredVersion;
  const message = [
    `Deployment ${namespace}/${fullName} has ${ready} of ${replicas} replicas ready.`,
    ...(isRollingOut ? [`It is rolling out ${versions.declaredVersion}, and ${versions.version} still runs.`] : []),
    ...(trouble ? [`Pod ${trouble.name}: ${trouble.trouble}`] : []),
  ].join(' ');
  const remedy = `Find out why:\nkubectl describe -n ${namespace} deployment/${fullName}`;
  if (ready === 0) return [controllerUnavailable.found({ message, remedy })];
  return controllerDegraded.foundIf(ready < replicas || isRollingOut, { message, remedy });
}

/** The release that was put back may fail to start, so what the Deployment asks for counts too. */
export function putBackFindings(
  { version, declaredVersion }: Pick<Install, 'version' | 'declaredVersion'>,
  upgrades: readonly KarpenterUpgrade[],
): Finding[] {
  const last = lastSuccessIn(upgrades);
  const left = semver.valid(last?.status.targetVersion);
  const oldest = semver.lt(declaredVersion, version) ? declaredVersion : version;
  if (!last || !left || semver.gte(oldest, left)) return [];
  const { name } = last.metadata;
  const message = `KarpenterUpgrade ${name} left Karpenter on ${left}, and something has since put it back on ${oldest}.`;
  const remedy = `If that was meant, set spec.targetVersion to "${oldest}". Otherwise correct whatever still applies ${oldest}, such as Terraform or a pipeline, and upgrade again:\nkubectl annotate kup ${name} --overwrite ${RETRY_ANNOTATION}="$(date +%s)"`;
  return [controllerPutBack.found({ message, remedy })];
}

export function releaseFindings(version: string, now: Date): Finding[] {
  const fault = reasonToAvoid(version);
  return [
    ...releaseToAvoid.foundIf(fault !== undefined, {
      message: `Karpenter runs ${version}, which is best avoided: ${fault}.`,
      remedy: `Move to ${resolveVersion(minorOf(version))}:\nkarpenter-upgrade plan --to ${minorOf(version)}`,
    }),
    ...supportFindings(version, now.toISOString().slice(0, 7)),
  ];
}

/** An ordinary minor is supported until the next one appears. */
function supportFindings(version: string, month: string): Finding[] {
  const ends = rowOf(version)?.supportedUntil;
  const isSupported = ends ? month <= ends : semver.gte(version, `${minorOf(NEWEST_RELEASE)}.0`);
  const choices = MINORS.filter(
    ({ minor, supportedUntil = '' }) => month <= supportedUntil && semver.gt(`${minor}.0`, version),
  ).map(({ minor, supportedUntil }) => `${minor} is supported until ${supportedUntil}`);
  return releaseOutOfSupport.foundIf(!isSupported, {
    message: `Karpenter ${minorOf(version)} gets no more fixes, not even for security.`,
    remedy:
      choices.length > 0
        ? `${choices.join(', and ')}. To see the way there:\nkarpenter-upgrade plan --to latest`
        : 'Use a newer karpenter-upgrade, which knows the releases that are supported now.',
  });
}
