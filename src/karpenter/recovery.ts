import { Problem, type ProblemDetails } from '../api/problem.ts';
import { CONTROLLER_CHART, CRD_CHART } from './names.ts';
import { chartVersionOf, eraOf, lastOfEra, minorOf, resolveVersion } from './releases.ts';

// Ways out that a person must take. While objects are unreadable a run can neither back them up nor forecast anything.

interface BrokenInstall {
  namespace: string;
  releaseName: string;
  fullName: string;
  declaredVersion: string;
  /** Undefined when Helm did not install it. */
  release: object | undefined;
}

function chartAt(name: string, version: string): string {
  return `oci://public.ecr.aws/karpenter/${name} --version ${chartVersionOf(version)}`;
}

export function commandsToDeployWebhook(install: BrokenInstall, version: string): string[] {
  const { namespace, releaseName, fullName } = install;
  const publishUnready = (value: boolean): string =>
    `kubectl patch service ${fullName} -n ${namespace} -p '{"spec":{"publishNotReadyAddresses":${value}}}'`;
  // A pod is ready only once it has read the objects, and that takes its own webhook.
  return [
    publishUnready(true),
    `helm upgrade ${releaseName} ${chartAt(CONTROLLER_CHART, version)} -n ${namespace} --reset-then-reuse-values --set webhook.enabled=true`,
    `kubectl rollout status deployment/${fullName} -n ${namespace}`,
    publishUnready(false),
  ];
}

/** A CRD has lost a version in which objects are still stored. The records are whole, and need it back. */
export function unreadableRecords(install: BrokenInstall, { object, cause }: ProblemDetails): Problem {
  const { namespace, fullName, declaredVersion } = install;
  const version = eraOf(declaredVersion) === 'beta' ? resolveVersion(minorOf(declaredVersion)) : lastOfEra('beta+v1');
  const webhook = `webhook.enabled=true,webhook.serviceName=${fullName},webhook.serviceNamespace=${namespace}`;
  const commands = [
    `helm template ${CRD_CHART} ${chartAt(CRD_CHART, version)} --set ${webhook} | kubectl apply --server-side --force-conflicts -f -`,
    ...commandsToDeployWebhook(install, version),
  ];
  const how = install.release
    ? `If a GitOps tool manages them, make the change there instead. With Helm 3.14 or later:\n${commands.join('\n')}`
    : `Where their manifests are rendered, set both charts to ${version}, the CRD chart with ${webhook} and the controller's with webhook.enabled=true. Set publishNotReadyAddresses on Service ${namespace}/${fullName} until a pod is ready.`;
  return new Problem({
    code: 'RecordsUnreadable',
    object,
    cause: `Some objects are stored in a version that their CRD no longer has, so neither Karpenter nor anything else can read them. They are not lost. The API server says: ${cause}`,
    remedy: `Delete no CRD and no object. Put back the CRDs and the controller of ${version}, which can read both versions. Then run the upgrade again, which rewrites every object before it drops a version. ${how}`,
  });
}
