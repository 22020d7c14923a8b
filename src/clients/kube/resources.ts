export interface ResourceType {
  apiVersion: string;
  kind: string;
  plural: string;
}

/** A collection: all objects of a type, or those in one namespace. */
export interface Collection extends ResourceType {
  namespace?: string;
}

export interface ObjectRef extends Collection {
  name: string;
  subresource?: string;
}

function type(apiVersion: string, kind: string, plural: string = `${kind.toLowerCase()}s`): ResourceType {
  return { apiVersion, kind, plural };
}

export const CONFIG_MAPS = type('v1', 'ConfigMap');
export const CRDS = type('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
export const DAEMON_SETS = type('apps/v1', 'DaemonSet');
export const DEPLOYMENTS = type('apps/v1', 'Deployment');
export const DISRUPTION_BUDGETS = type('policy/v1', 'PodDisruptionBudget');
export const REPLICA_SETS = type('apps/v1', 'ReplicaSet');
export const STATEFUL_SETS = type('apps/v1', 'StatefulSet');
export const EVENTS = type('v1', 'Event');
export const LEASES = type('coordination.k8s.io/v1', 'Lease');
export const NAMESPACES = type('v1', 'Namespace');
export const NODES = type('v1', 'Node');
export const PODS = type('v1', 'Pod');
export const SECRETS = type('v1', 'Secret');
export const SERVICE_ACCOUNTS = type('v1', 'ServiceAccount');
export const SERVICES = type('v1', 'Service');

export function rootOf(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

export function pathOf(target: Collection & Partial<ObjectRef>): string {
  const scope = target.namespace ? ['namespaces', target.namespace] : [];
  const segments = [...scope, target.plural, target.name, target.subresource].filter((part) => part !== undefined);
  return `${rootOf(target.apiVersion)}/${segments.map(encodeURIComponent).join('/')}`;
}

/** `Deployment karpenter/karpenter`, for messages. */
export function formatRef(target: { kind: string; namespace?: string; name?: string }): string {
  if (target.name === undefined) return `${target.kind} list`;
  return `${target.kind} ${target.namespace ? `${target.namespace}/` : ''}${target.name}`;
}
