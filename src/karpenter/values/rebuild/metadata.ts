import { valueAt, type JsonObject } from '../../../lib/json.ts';
import { OWNER_MARKS } from '../../ownership.ts';
import { INSTANCE_LABEL } from '../../helm-marks.ts';
import { CONTROLLER_CHART } from '../../names.ts';
import { asMap, textOf, valueOf } from '../tree.ts';
import type { LiveInstall, Rebuild } from './rebuild.ts';

export const NAME_LABEL = 'app.kubernetes.io/name';

/** Labels and annotations that the chart, Kubernetes or a deployment tool writes. */
const MANAGED = [
  /^app\.kubernetes\.io\/(name|instance|version|managed-by)$/,
  /^(helm\.sh\/chart|checksum\/settings|kubernetes\.io\/change-cause)$/,
  /^(meta\.helm\.sh|(deployment|kubectl|applyset)\.kubernetes\.io|\w+\.toolkit\.fluxcd\.io|karpenter-upgrade\.dev)\//,
  /^argocd\.argoproj\.io\/installation-id$/,
  OWNER_MARKS,
];

/** The user's own labels or annotations on an object, less those in `shared`. */
export function ownMarks(object: unknown, field: 'labels' | 'annotations', shared: JsonObject = {}): JsonObject {
  const marks = Object.entries(asMap(valueAt(object, ['metadata', field])));
  const isOwn = (key: string): boolean => !MANAGED.some((pattern) => pattern.test(key));
  return Object.fromEntries(marks.filter(([key, value]) => isOwn(key) && valueAt(shared, [key]) !== value));
}

export function selectorOf(deployment: unknown): JsonObject {
  return asMap(valueOf(deployment, 'spec.selector.matchLabels'));
}

/** A Deployment's selector cannot change, and its Service and RBAC go by its name, so both must render as they are. */
export function rebuildMetadata(rebuild: Rebuild, { deployment, releaseName }: LiveInstall): void {
  const selector = selectorOf(deployment);
  const name = textOf(selector[NAME_LABEL]) ?? CONTROLLER_CHART;
  const fullName = valueOf(deployment, 'metadata.name');
  if (name !== CONTROLLER_CHART) rebuild.want('nameOverride', name);
  if (fullName !== defaultFullName(name, releaseName)) rebuild.want('fullnameOverride', fullName);
  const matchLabels = { [NAME_LABEL]: name, [INSTANCE_LABEL]: releaseName };
  rebuild.expect('Deployment spec.selector', valueOf(deployment, 'spec.selector'), { matchLabels });

  const pod = valueOf(deployment, 'spec.template');
  rebuild.want('additionalLabels', ownMarks(deployment, 'labels'));
  rebuild.want('additionalAnnotations', ownMarks(deployment, 'annotations'));
  // The chart puts only its selector on pods, so any other standard label there is the user's.
  const { [NAME_LABEL]: _name, [INSTANCE_LABEL]: _instance, ...podLabels } = asMap(valueOf(pod, 'metadata.labels'));
  rebuild.want('podLabels', podLabels);
  rebuild.want('podAnnotations', ownMarks(pod, 'annotations'));
}

function defaultFullName(name: string, releaseName: string): string {
  return (releaseName.includes(name) ? releaseName : `${releaseName}-${name}`).slice(0, 63).replace(/-$/, '');
}
