import semver from 'semver';
import type { JsonObject } from '../../lib/json.ts';
import type { ConversionService } from '../crds.ts';
import { KEEP_POLICY } from '../helm-marks.ts';
import { hasConversionWebhook } from '../releases.ts';
import { editsBetween, type ValueEdit } from './value-edits.ts';

export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
const NEVER_PRUNE = 'Prune=false,Delete=false';

/** Deleting a CRD deletes its objects, and so their nodes. These stop Helm, Argo CD and Flux from doing that. */
export const PRUNE_PROTECTION: Record<string, string> = {
  ...KEEP_POLICY,
  [SYNC_OPTIONS]: NEVER_PRUNE,
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
};

const FIRST_WITH_ANNOTATIONS = '1.2.0';

/** The values with which the published CRD chart converts through this Service, or not at all. */
export function crdChartValues(
  version: string,
  service: ConversionService | undefined,
  dropsConversion: boolean,
): JsonObject {
  // Argo CD replaces a CRD by an update, even in a forced sync. On an Application, the option would recreate pools.
  const replace = dropsConversion && { [SYNC_OPTIONS]: `${NEVER_PRUNE},Replace=true` };
  if (semver.gte(version, FIRST_WITH_ANNOTATIONS))
    return { additionalAnnotations: { ...PRUNE_PROTECTION, ...replace } };
  if (!hasConversionWebhook(version)) return {};
  if (!service) return { webhook: { enabled: false } };
  return {
    webhook: { enabled: true, serviceName: service.name, serviceNamespace: service.namespace, port: service.port },
  };
}

/** Those values as edits to a source that may have others. `webhook` is set whole, or goes. */
export function crdValueEdits({ webhook, ...others }: JsonObject): ValueEdit[] {
  return [{ path: ['webhook'], value: webhook }, ...editsBetween({}, others)];
}
