import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { conversionServiceOf, storageVersionOf, type ConversionService } from '../../../karpenter/crds.ts';
import { INSTANCE_LABEL } from '../../../karpenter/helm-marks.ts';
import { WEBHOOK_PORT_NAME } from '../../../karpenter/names.ts';
import { policiesShuttingOut } from '../../../karpenter/network-policy.ts';
import { commandsToDeployWebhook } from '../../../karpenter/recovery.ts';
import { chartVersionOf, eraOf, hasConversionWebhook, minorOf, resolveVersion } from '../../../karpenter/releases.ts';
import { controllerShapeIn } from '../../../karpenter/rendered-controller.ts';
import { sameJson } from '../../../lib/json.ts';
import type { LiveCrd } from '../../../observe/crds.ts';
import type { Install } from '../../../observe/install.ts';
import { isControllerDown, isRetreat, type PlanContext } from '../../check.ts';
import { mayHoldV1 } from './storage.ts';

export const conversionBroken = findingKind(
  'ConversionBroken',
  'Blocker',
  "Karpenter's CRDs convert through a webhook that is misaddressed, off or unreachable.",
);
export const conversionDown = findingKind(
  'ConversionDown',
  'Warning',
  'Objects cannot be converted now, for a reason that the next hop removes.',
);

export function checkConversion(context: PlanContext): Finding[] {
  const { install, conversionFailures, crds } = context.cluster;
  const converting = crds.filter(isConverting);
  if (converting.length === 0 && conversionFailures.length === 0) return [];
  const fixedByHop = eraOf(install.declaredVersion) === 'v1' || (isRetreat(context) && isControllerDown(context));
  if (fixedByHop) {
    const remedy = 'Let the run continue. Its next hop makes the CRDs and the controller match again.';
    return conversionFailures.slice(0, 1).map((failure) => conversionDown.found({ message: said(failure), remedy }));
  }
  const fault = misconfiguredConversion(install, converting) ?? unreachable(context, converting);
  return fault ? [conversionBroken.found(fault)] : [];
}

export function isConverting({ spec }: LiveCrd): boolean {
  return conversionServiceOf(spec) !== undefined && spec.versions.filter(isServed).length > 1;
}

export function misconfiguredConversion(install: Install, converting: LiveCrd[]): Fault | undefined {
  return webhookOff(install, converting) ?? misaddressed(install, converting);
}

const isServed = ({ served }: { served: boolean }): boolean => served;
const namesOf = (crds: LiveCrd[]): string[] => crds.map(({ metadata }) => metadata.name);
const addressOf = ({ namespace, name, port }: ConversionService): string => `${namespace}/${name}:${port}`;
const said = (failure: string): string => `The API server cannot convert Karpenter's objects: ${failure}`;

function webhookOff(install: Install, crds: LiveCrd[]): Fault | undefined {
  const version = install.declaredVersion;
  const hasOne = hasConversionWebhook(version);
  if (crds.length === 0 || (hasOne && install.settings.webhookEnabled)) return undefined;
  const cause = hasOne ? `Deployment ${install.namespace}/${install.fullName} has it off` : `${version} has none`;
  const message = `A conversion webhook is named in ${counted('CRD', namesOf(crds))}, but ${cause}.`;
  if (hasOne) return { message, remedy: `Turn it on, at the same version:\n${turnOnCommand(install)}` };
  // With no conversion, objects that are stored in the other version would be misread.
  if (mayHoldV1(crds) && eraOf(version) === 'beta') {
    const patch = resolveVersion(minorOf(version));
    const how = install.release
      ? `:\n${commandsToDeployWebhook(install, patch).join('\n')}`
      : ', with webhook.enabled: true, where its manifests are rendered.';
    return {
      message: `${message} They store objects as v1, which ${version} cannot read.`,
      remedy: `Leave the CRDs as they are. Deploy ${patch}, which converts between the two versions, and the run then stores every object in the version that its target needs${how}`,
    };
  }
  const commands = crds.map(stopConvertingCommand).join('\n');
  return { message, remedy: `Serve only the stored version, until the run brings the webhook:\n${commands}` };
}

function turnOnCommand({ release, releaseName, namespace, declaredVersion }: Install): string {
  if (!release) return 'set webhook.enabled: true where its manifests are rendered, and apply them.';
  const chart = `oci://public.ecr.aws/karpenter/karpenter --version ${chartVersionOf(declaredVersion)}`;
  return `helm upgrade ${releaseName} ${chart} -n ${namespace} --reuse-values --set webhook.enabled=true`;
}

function stopConvertingCommand({ metadata, spec }: LiveCrd): string {
  const unserve = spec.versions.flatMap(({ name }, index) =>
    name === storageVersionOf(spec) ? [] : { op: 'replace', path: `/spec/versions/${index}/served`, value: false },
  );
  const patch = [{ op: 'replace', path: '/spec/conversion', value: { strategy: 'None' } }, ...unserve];
  return `kubectl patch crd ${metadata.name} --type json -p '${JSON.stringify(patch)}'`;
}

function misaddressed({ service, namespace, fullName }: Install, crds: LiveCrd[]): Fault | undefined {
  const port = service?.spec.ports.find(({ name }) => name === WEBHOOK_PORT_NAME)?.port;
  if (!service || port === undefined) {
    const lack = service ? `has no port named ${WEBHOOK_PORT_NAME}` : 'does not exist';
    const message = `Service ${namespace}/${fullName}, through which Karpenter's objects are converted, ${lack}.`;
    return { message, remedy: "Apply Karpenter's chart again, at its present version and with the webhook on." };
  }
  const right = { name: service.metadata.name, namespace, port };
  const wrong = crds.filter(({ spec }) => !sameJson(conversionServiceOf(spec), right));
  const named = wrong.flatMap(({ spec }) => conversionServiceOf(spec) ?? []).map(addressOf);
  if (wrong.length === 0) return undefined;
  const patch = JSON.stringify({ spec: { conversion: { webhook: { clientConfig: { service: right } } } } });
  const commands = namesOf(wrong).map((name) => `kubectl patch crd ${name} --type merge -p '${patch}'`);
  return {
    message: `Conversions for ${counted('CRD', namesOf(wrong))} go to ${[...new Set(named)].join(' and ')}, but Karpenter's webhook is at ${addressOf(right)}.`,
    remedy: `Correct the address:\n${commands.join('\n')}`,
  };
}

function unreachable(context: PlanContext, crds: LiveCrd[]): Fault | undefined {
  const [failure] = context.cluster.conversionFailures;
  if (failure === undefined) return undefined;
  const { message, remedy } = likeliestCause(context, crds);
  return { message: `${message} ${said(failure)}`, remedy };
}

function likeliestCause(context: PlanContext, crds: LiveCrd[]): Fault {
  const { related, cluster } = context;
  const { namespace, fullName, pods, deployment } = cluster.install;
  const controller = `-n ${namespace} deployment/${fullName}`;
  if (!pods.some(({ ready }) => ready)) {
    const remedy = `Find out why, and fix it:\nkubectl logs ${controller}`;
    return { message: `No pod of Deployment ${namespace}/${fullName} is ready to serve the webhook.`, remedy };
  }
  const untrusting = crds.filter(({ spec }) => !spec.conversion?.webhook?.clientConfig?.caBundle);
  if (related.lacksCertificate || untrusting.length > 0) {
    return {
      message: related.lacksCertificate
        ? `Secret ${namespace}/${fullName}-cert holds no certificate.`
        : `There is no caBundle in ${counted('CRD', namesOf(untrusting))}.`,
      remedy: `Karpenter writes it. Stop whatever resets it, such as a GitOps sync, then:\nkubectl rollout restart ${controller}`,
    };
  }
  return (
    policyFault(context, [deployment.raw]) ?? {
      message: `The webhook of Deployment ${namespace}/${fullName} is on and correctly addressed, but does not answer.`,
      remedy:
        "Let the cluster's security group reach the webhook's port on the controller's nodes. On an overlay network, set hostNetwork: true in Karpenter's values.",
    }
  );
}

export const webhookShutOut = findingKind(
  'WebhookShutOut',
  'Risk',
  'The route starts to convert objects through a webhook, and a NetworkPolicy, if it is enforced, keeps the API server from it.',
);

type Fault = Pick<Finding, 'message' | 'remedy'>;

export function checkWebhookPolicy(context: PlanContext): Finding[] {
  const { cluster, sources } = context;
  // Conversion that works now shows that the policy lets it through, or is not enforced.
  const hop = cluster.converting ? undefined : sources.hops.find(({ conversionService }) => conversionService);
  if (!hop) return [];
  const fault = policyFault(context, hop.manifest);
  return fault ? [webhookShutOut.found({ hop: hop.version, ...fault })] : [];
}

function policyFault({ related, cluster }: PlanContext, objects: unknown[]): Fault | undefined {
  const [controller, { namespace }] = [controllerShapeIn(objects), cluster.install];
  // Policies do not apply to a pod on its node's own network.
  if (!controller || controller.hostNetwork) return undefined;
  const { podLabels: labels, env } = controller;
  const listener = { labels, port: Number(env.WEBHOOK_PORT), portName: WEBHOOK_PORT_NAME };
  const names = policiesShuttingOut(related.networkPolicies, listener);
  if (names.length === 0) return undefined;
  const podSelector = { matchLabels: { [INSTANCE_LABEL]: labels[INSTANCE_LABEL] } };
  const policy = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: 'karpenter-webhook', namespace },
    spec: { podSelector, ingress: [{ ports: [{ port: WEBHOOK_PORT_NAME }] }] },
  };
  return {
    message: `The API server is kept from Karpenter's webhook by ${counted('NetworkPolicy', names)} in ${namespace}.`,
    remedy: `Admit it:\necho '${JSON.stringify(policy)}' | kubectl apply -f -`,
  };
}
