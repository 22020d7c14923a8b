import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { INSTANCE_LABEL } from '../../../karpenter/helm-marks.ts';
import { WEBHOOK_PORT_NAME } from '../../../karpenter/names.ts';
import { policiesShuttingOut, type NetworkPolicy } from '../../../karpenter/network-policy.ts';
import { controllerShapeIn, type ControllerShape } from '../../../karpenter/rendered-controller.ts';
import type { PlanContext } from '../../check.ts';

export const webhookShutOut = findingKind(
  'WebhookShutOut',
  'Risk',
  'The route starts to convert objects through a webhook, and a NetworkPolicy, if it is enforced, keeps the API server from it.',
);

export type Fault = Pick<Finding, 'message' | 'remedy'>;

export function checkWebhookPolicy({ cluster, sources, related }: PlanContext): Finding[] {
  // Conversion that works now shows that the policy lets it through, or is not enforced.
  const hop = cluster.converting ? undefined : sources.hops.find(({ conversionService }) => conversionService);
  if (!hop) return [];
  const fault = policyFault(related.networkPolicies, controllerShapeIn(hop.manifest), cluster.install.namespace);
  return fault ? [webhookShutOut.found({ hop: hop.version, ...fault })] : [];
}

export function policyFault(
  policies: NetworkPolicy[],
  controller: ControllerShape | undefined,
  namespace: string,
): Fault | undefined {
  // Policies do not apply to a pod on its node's own network.
  if (!controller || controller.hostNetwork) return undefined;
  const listener = {
    labels: controller.podLabels,
    port: Number(controller.env.WEBHOOK_PORT),
    portName: WEBHOOK_PORT_NAME,
  };
  const names = policiesShuttingOut(policies, listener);
  if (names.length === 0) return undefined;
  const podSelector = { matchLabels: { [INSTANCE_LABEL]: controller.podLabels[INSTANCE_LABEL] } };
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
