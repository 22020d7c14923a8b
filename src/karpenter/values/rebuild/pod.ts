import { isObject, valueAt, type JsonObject } from '../../../lib/json.ts';
import { INSTANCE_LABEL } from '../../helm-marks.ts';
import { POD_SECURITY } from '../data/fixed.ts';
import { asList, asMap, sameInEffect, valueOf } from '../tree.ts';
import { selectorOf } from './metadata.ts';
import { withoutDefaults, type Rebuild } from './rebuild.ts';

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
  const {
    replicas = 1,
    revisionHistoryLimit = 10,
    strategy,
    selector: _selector,
    template: _template,
    ...others
  } = spec;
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
  rebuildShutdown(rebuild, pod.terminationGracePeriodSeconds);
  if ((pod.schedulerName ?? 'default-scheduler') !== 'default-scheduler') {
    rebuild.wantIfRead('schedulerName', pod.schedulerName, `${POD}.schedulerName`);
  }
  if (rebuild.chart.reads('podSecurityContext')) rebuild.want('podSecurityContext', pod.securityContext ?? {});
  else rebuild.expect(`${POD}.securityContext`, pod.securityContext, rebuild.fixed(POD_SECURITY));
  rebuildPlacement(rebuild, pod, selectorOf(deployment));

  const known = [...SAME_NAME, ...READ_HERE, ...READ_ELSEWHERE];
  rebuild.expect(POD, Object.fromEntries(Object.entries(pod).filter(([field]) => !known.includes(field))));
}

function rebuildShutdown(rebuild: Rebuild, seconds: unknown): void {
  // The chart leaves out a bare 0.
  rebuild.want('terminationGracePeriodSeconds', seconds === 0 ? '0' : seconds);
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
  const kept = Object.entries(node).filter(([key, value]) => key !== 'labelSelector' || !isOwn(value));
  return Object.fromEntries(kept.map(([key, value]) => [key, withoutOwnSelector(value, selector)]));
}
