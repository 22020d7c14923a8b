import semver from 'semver';
import { z } from 'zod';
import type { JsonObject } from '../lib/json.ts';
import type { ManifestObject } from './manifest.ts';
import { NEWEST_RELEASE } from './releases.ts';

export const leftoverSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
});

/** An object that an earlier release made, and that the present one has no use for. */
export type Leftover = z.infer<typeof leftoverSchema>;

const ADMISSION = 'admissionregistration.k8s.io/v1';
const RBAC = 'rbac.authorization.k8s.io/v1';

function webhook(type: 'Mutating' | 'Validating', name: string): Leftover {
  return { apiVersion: ADMISSION, kind: `${type}WebhookConfiguration`, name };
}

/** By the first release that does without them. */
function tableFor(namespace: string, fullName: string): Record<string, Leftover[]> {
  const configMap = (name: string): Leftover => ({ apiVersion: 'v1', kind: 'ConfigMap', name, namespace });
  const leases = ['configmapwebhook', 'defaultingwebhook', 'validationwebhook', 'webhookcertificates'].map((name) => ({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    name: `webhook.${name}.00-of-01`,
    namespace,
  }));
  const nodeLeaseAccess = { apiVersion: RBAC, name: `${fullName}-lease`, namespace: 'kube-node-lease' };
  return {
    '0.27.3': [webhook('Mutating', 'defaulting.webhook.karpenter.sh')],
    '0.33.0': [configMap('karpenter-global-settings'), ...leases],
    '1.0.0': [
      webhook('Mutating', 'defaulting.webhook.karpenter.k8s.aws'),
      webhook('Validating', 'validation.webhook.karpenter.sh'),
      webhook('Validating', 'validation.webhook.config.karpenter.sh'),
      webhook('Validating', 'validation.webhook.karpenter.k8s.aws'),
      configMap('config-logging'),
    ],
    '1.1.0': [
      { apiVersion: 'v1', kind: 'Secret', name: `${fullName}-cert`, namespace },
      { ...nodeLeaseAccess, kind: 'RoleBinding' },
      { ...nodeLeaseAccess, kind: 'Role' },
    ],
  };
}

/** All that the release does without, however long ago it went: an earlier upgrade may have left it behind. */
export function leftoversAt(version: string, namespace: string, fullName: string): Leftover[] {
  return Object.entries(tableFor(namespace, fullName)).flatMap(([goneFrom, objects]) =>
    semver.gte(version, goneFrom) ? objects : [],
  );
}

/** Kinds that the chart itself adds and drops between releases. Losing one deletes no node. */
const EXPENDABLE_KINDS = new Set([
  'ClusterRole',
  'ClusterRoleBinding',
  'ConfigMap',
  'Lease',
  'MutatingWebhookConfiguration',
  'Role',
  'RoleBinding',
  'Secret',
  'ServiceMonitor',
  'ValidatingWebhookConfiguration',
]);

export interface ManifestChange {
  before: ManifestObject[];
  valuesBefore: JsonObject;
  after: ManifestObject[];
  namespace: string;
  fullName: string;
}

export interface DroppedObjects {
  /** The user's own objects, from `extraObjects`. They get Helm's keep policy, and stay. */
  toKeep: ManifestObject[];
  /** The controller or something that it needs. The upgrade must not run. */
  vital: ManifestObject[];
}

/** Sorts the objects that Helm would delete in going from one manifest to the other. */
export function droppedObjects({ before, valuesBefore, after, namespace, fullName }: ManifestChange): DroppedObjects {
  const identityOf = ({ kind, metadata }: ManifestObject): string =>
    `${kind} ${metadata.namespace ?? namespace}/${metadata.name}`;
  const kept = new Set(after.map(identityOf));
  const known = leftoversAt(NEWEST_RELEASE, namespace, fullName);
  const dropped = before
    .filter((object) => !kept.has(identityOf(object)))
    .filter(
      ({ kind, metadata }) => !known.some((leftover) => leftover.kind === kind && leftover.name === metadata.name),
    );

  const hasExtras = Array.isArray(valuesBefore.extraObjects) && valuesBefore.extraObjects.length > 0;
  const isUsers = ({ metadata }: ManifestObject): boolean => hasExtras && metadata.name !== fullName;
  return {
    toKeep: dropped.filter(isUsers),
    vital: dropped.filter((object) => !isUsers(object) && !EXPENDABLE_KINDS.has(object.kind)),
  };
}
