import { isObject, mapValues, pickBy, valueAt, type JsonObject } from '../../../lib/json.ts';
import { INSTANCE_LABEL } from '../../helm-marks.ts';
import { CONTROLLER_CHART } from '../../names.ts';
import { OWNER_MARKS } from '../../ownership.ts';
import { asList, asMap, sameInEffect, textOf, valueOf } from '../tree.ts';
import { POD_SECURITY, withoutDefaults, type LiveInstall, type Rebuild } from './rebuild.ts';

export const POD = 'Deployment spec.template.spec';

const POD_DEFAULTS = {
  restartPolicy: 'Always',
  terminationGracePeriodSeconds: 30,
  automountServiceAccountToken: true,
  enableServiceLinks: true,
};

/** Pod fields whose key has the same name. */
const SAME_NAME = ['imagePullSecrets', 'dnsConfig', 'nodeSelector', 'tolerations'];
const READ_HERE = ['priorityClassName', 'terminationGracePeriodSeconds', 'hostNetwork', 'dnsPolicy', 'schedulerName'];
const READ_ELSEWHERE = [
  ...['securityContext', 'affinity', 'topologySpreadConstraints'],
  ...['containers', 'initContainers', 'volumes', 'serviceAccountName', 'serviceAccount'],
];

export function rebuildRollout(rebuild: Rebuild, deployment: unknown): void {
  const spec = withoutDefaults(valueAt(deployment, ['spec']), { progressDeadlineSeconds: 600, paused: false });
  const { selector: _selector, template: _template, ...settings } = spec;
  const { replicas = 1, revisionHistoryLimit = 10, strategy, ...others } = settings;
  rebuild.want('replicas', replicas);
  rebuild.want('revisionHistoryLimit', revisionHistoryLimit);
  const rollingUpdate = valueAt(strategy, ['rollingUpdate']);
  rebuild.want('strategy', {
    ...withoutDefaults(strategy, { type: 'RollingUpdate' }),
    ...(isObject(rollingUpdate) && { rollingUpdate: withoutDefaults(rollingUpdate, { maxSurge: '25%' }) }),
  });
  rebuild.expect('Deployment spec', others);
}

export function rebuildPod(rebuild: Rebuild, deployment: unknown): void {
  const pod = withoutDefaults(valueOf(deployment, 'spec.template.spec'), POD_DEFAULTS);
  for (const field of SAME_NAME) rebuild.want(field, pod[field]);
  rebuild.want('priorityClassName', pod.priorityClassName ?? '');
  rebuild.want('hostNetwork', pod.hostNetwork ?? false);
  rebuild.want('dnsPolicy', pod.dnsPolicy ?? 'ClusterFirst');
  // The chart leaves out a bare 0.
  const graceSeconds = pod.terminationGracePeriodSeconds;
  rebuild.want('terminationGracePeriodSeconds', graceSeconds === 0 ? '0' : graceSeconds);
  if ((pod.schedulerName ?? 'default-scheduler') !== 'default-scheduler') {
    rebuild.wantIfRead('schedulerName', pod.schedulerName, `${POD}.schedulerName`);
  }
  if (rebuild.chart.reads('podSecurityContext')) rebuild.want('podSecurityContext', pod.securityContext ?? {});
  else rebuild.expect(`${POD}.securityContext`, pod.securityContext, rebuild.fixed(POD_SECURITY));
  rebuildPlacement(rebuild, pod, selectorOf(deployment));

  const known = [...SAME_NAME, ...READ_HERE, ...READ_ELSEWHERE];
  rebuild.expect(POD, Object.fromEntries(Object.entries(pod).filter(([field]) => !known.includes(field))));
}

function rebuildPlacement(rebuild: Rebuild, pod: JsonObject, selector: JsonObject): void {
  const own = (value: unknown): unknown => withoutOwnSelector(value, selector);
  for (const part of ['nodeAffinity', 'podAffinity', 'podAntiAffinity']) {
    const [key, live] = [`affinity.${part}`, valueAt(pod.affinity, [part])];
    // Older charts add no selector to a term, so only the chart's own term may lose it.
    rebuild.want(key, sameInEffect(own(live), rebuild.chart.defaults.get(key)) ? own(live) : live);
  }
  const constraints = asList(own(pod.topologySpreadConstraints));
  if (rebuild.chart.has('overridesSpreadSelector') && constraints.some((one) => 'labelSelector' in asMap(one))) {
    rebuild.cannotExpress(`${POD}.topologySpreadConstraints.labelSelector`);
  }
  rebuild.want('topologySpreadConstraints', constraints);
}

/** Removes each `labelSelector` that selects Karpenter's own pods, since the chart adds it. */
function withoutOwnSelector(node: unknown, selector: JsonObject): unknown {
  if (Array.isArray(node)) return node.map((item) => withoutOwnSelector(item, selector));
  if (!isObject(node)) return node;
  const byInstance = {
    matchExpressions: [{ key: INSTANCE_LABEL, operator: 'In', values: [selector[INSTANCE_LABEL]] }],
  };
  const isOwn = (value: unknown): boolean =>
    [{ matchLabels: selector }, byInstance].some((own) => sameInEffect(value, own));
  const kept = pickBy(node, (value, key) => key !== 'labelSelector' || !isOwn(value));
  return mapValues(kept, (value) => withoutOwnSelector(value, selector));
}

const NAME_LABEL = 'app.kubernetes.io/name';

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
  const marks = asMap(valueAt(object, ['metadata', field]));
  const isOwn = (key: string): boolean => !MANAGED.some((pattern) => pattern.test(key));
  return pickBy(marks, (value, key) => isOwn(key) && valueAt(shared, [key]) !== value);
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
