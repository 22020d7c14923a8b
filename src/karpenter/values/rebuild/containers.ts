import { valueAt, type JsonObject } from '../../../lib/json.ts';
import { IMAGE_KEY, parseImage } from '../../image.ts';
import { chartVersionOf } from '../../releases.ts';
import { CONTAINER_SECURITY, LIVENESS, PORT_NAMES, READINESS, withoutDefaults, type Rebuild } from './rebuild.ts';
import { PUBLIC_REPOSITORY } from '../data/keys.ts';
import { nameOf } from '../env.ts';
import { asList, asMap, sameInEffect, textOf } from '../tree.ts';
import { POD } from './pod.ts';

export const CONTROLLER = `${POD}.containers[controller]`;
export const LOGGING_CONFIG = 'config-logging';

const CONTAINER_DEFAULTS = {
  terminationMessagePath: '/dev/termination-log',
  terminationMessagePolicy: 'File',
  resources: {},
};
const PROBE_DEFAULTS = { periodSeconds: 10, successThreshold: 1, failureThreshold: 3 };

/** The container may have been renamed, and a sidecar put ahead of it. */
export function controllerOf(pod: JsonObject): JsonObject {
  const containers = asList(pod.containers).map(asMap);
  const isController = (one: JsonObject): boolean =>
    asList(one.env).some((variable) => nameOf(variable) === 'KARPENTER_SERVICE');
  return containers.find(isController) ?? containers.find((one) => one.name === 'controller') ?? containers[0] ?? {};
}

export function rebuildController(rebuild: Rebuild, controller: JsonObject): void {
  const { name, image, imagePullPolicy, resources, envFrom, securityContext, livenessProbe, readinessProbe, ...rest } =
    withoutDefaults(controller, CONTAINER_DEFAULTS);
  const { env: _env, volumeMounts: _volumeMounts, ports, ...others } = rest;
  if (name !== 'controller') rebuild.wantIfRead('controller.containerName', name, `${CONTROLLER}.name`);
  rebuildImage(rebuild, textOf(image) ?? '');
  rebuild.want('imagePullPolicy', imagePullPolicy ?? 'IfNotPresent');
  rebuild.want('controller.resources', resources ?? {});
  rebuild.wantIfRead('controller.envFrom', envFrom, `${CONTROLLER}.envFrom`);
  rebuildSecurity(rebuild, asMap(securityContext));
  rebuild.expect(`${CONTROLLER}.livenessProbe`, asWritten(livenessProbe), rebuild.fixed(LIVENESS));
  rebuild.expect(`${CONTROLLER}.readinessProbe`, asWritten(readinessProbe), rebuild.fixed(READINESS));
  for (const port of asList(ports).map(nameOf)) {
    if (!PORT_NAMES.includes(port)) rebuild.cannotExpress(`${CONTROLLER}.ports[${port}]`);
  }
  rebuild.expect(CONTROLLER, others);
}

function asWritten(probe: unknown): JsonObject {
  const httpGet = withoutDefaults(valueAt(probe, ['httpGet']), { scheme: 'HTTP' });
  return { ...withoutDefaults(probe, PROBE_DEFAULTS), httpGet };
}

/** The release's own tag in the public repository, with a digest, is taken to be the chart's default. */
function rebuildImage(rebuild: Rebuild, reference: string): void {
  const { repository, tag, digest } = parseImage(reference);
  const hasOwnTag = tag !== chartVersionOf(rebuild.chart.version);
  if (repository === PUBLIC_REPOSITORY && !hasOwnTag && digest) return;
  if (rebuild.chart.has('imageIsOneString')) return rebuild.want(IMAGE_KEY, reference);
  rebuild.want(`${IMAGE_KEY}.repository`, repository);
  if (hasOwnTag) rebuild.want(`${IMAGE_KEY}.tag`, tag);
  rebuild.set(`${IMAGE_KEY}.digest`, digest);
}

function rebuildSecurity(rebuild: Rebuild, context: JsonObject): void {
  const key = 'controller.securityContext';
  if (rebuild.chart.reads(key)) return rebuild.want(key, context);
  const settable = rebuild.chart.namesBelow(key);
  for (const field of settable) rebuild.want(`${key}.${field}`, context[field]);
  const others = Object.fromEntries(Object.entries(context).filter(([field]) => !settable.includes(field)));
  rebuild.expect(`${CONTROLLER}.securityContext`, others, rebuild.fixed(CONTAINER_SECURITY));
}

export function rebuildNeighbours(rebuild: Rebuild, pod: JsonObject, controller: JsonObject): void {
  const isOwn = (item: unknown): boolean =>
    !rebuild.chart.has('mountsLoggingConfig') || nameOf(item) !== LOGGING_CONFIG;
  const asGiven = (container: unknown): JsonObject => withoutDefaults(container, CONTAINER_DEFAULTS);
  const mounts = asList(controller.volumeMounts).filter(isOwn);
  const sidecars = asList(pod.containers)
    .filter((container) => container !== controller)
    .map(asGiven);
  rebuild.want('extraVolumes', asList(pod.volumes).filter(isOwn));
  rebuild.want('controller.extraVolumeMounts', mounts);
  rebuild.want('controller.sidecarContainer', mounts.length > 0 ? shareMounts(rebuild, sidecars, mounts) : sidecars);
  rebuild.wantIfRead('initContainers', asList(pod.initContainers).map(asGiven), `${POD}.initContainers`);
}

/** The chart gives the controller's mounts to the last sidecar, or to all, followed by one list for them to share. */
function shareMounts(rebuild: Rebuild, sidecars: JsonObject[], mounts: unknown[]): JsonObject[] {
  const sharing = rebuild.chart.has('mountsOnEverySidecar') ? sidecars : sidecars.slice(-1);
  const mountsOf = (sidecar: unknown): unknown[] => asList(valueAt(sidecar, ['volumeMounts']));
  const paths = mounts.map((mount) => valueAt(mount, ['mountPath']));
  const shared = mountsOf(sharing[0]).filter((mount) => !paths.includes(valueAt(mount, ['mountPath'])));
  rebuild.want('controller.sidecarVolumeMounts', shared);
  return sidecars.map((sidecar) => {
    if (!sharing.includes(sidecar)) return sidecar;
    const { volumeMounts, ...others } = sidecar;
    if (!sameInEffect(volumeMounts, [...mounts, ...shared])) {
      rebuild.cannotExpress(`${POD}.containers[${nameOf(sidecar)}].volumeMounts`);
    }
    return others;
  });
}
