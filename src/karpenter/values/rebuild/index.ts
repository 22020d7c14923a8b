import { valueAt, type JsonObject } from '../../../lib/json.ts';
import { INSTANCE_LABEL } from '../../helm-marks.ts';
import { PORT_NAMES, Rebuild, withoutDefaults, type LiveInstall, type RebuiltValues } from './rebuild.ts';
import { nameOf } from '../env.ts';
import { asList, asMap, valueOf } from '../tree.ts';
import { controllerOf, rebuildController, rebuildNeighbours } from './containers.ts';
import { ownMarks, rebuildMetadata, rebuildPod, rebuildRollout, selectorOf } from './pod.ts';
import { rebuildEnv, rebuildGlobalSettings, rebuildLogging } from './settings.ts';

/** The least values with which the chart of `version` renders an install as it now is. */
export function rebuildValues(install: LiveInstall): RebuiltValues {
  const rebuild = new Rebuild(install.version);
  const pod = asMap(valueOf(install.deployment, 'spec.template.spec'));
  const controller = controllerOf(pod);

  rebuildMetadata(rebuild, install);
  rebuildRollout(rebuild, install.deployment);
  rebuildPod(rebuild, install.deployment);
  rebuildController(rebuild, controller);
  rebuildNeighbours(rebuild, pod, controller);
  rebuildEnv(rebuild, asList(controller.env));
  rebuildGlobalSettings(rebuild, install.configMaps);
  rebuildLogging(rebuild, install.configMaps, controller.volumeMounts);
  rebuildCompanions(rebuild, install);
  return { values: rebuild.values, inexpressible: rebuild.inexpressible };
}

/** Reads the objects beside the Deployment. One that is not given is taken to be as the chart renders it. */
function rebuildCompanions(rebuild: Rebuild, install: LiveInstall): void {
  rebuildServiceAccount(rebuild, install);
  if (install.service) rebuildService(rebuild, install);
  if (install.podDisruptionBudget) rebuildBudget(rebuild, install);
  if (install.serviceMonitor) rebuildMonitor(rebuild, install);
}

/** The marks that an object has, beyond those that the chart puts on every object. */
function extraMarks(object: unknown, field: 'labels' | 'annotations', { deployment }: LiveInstall): JsonObject {
  return ownMarks(object, field, ownMarks(deployment, field));
}

function rebuildServiceAccount(rebuild: Rebuild, install: LiveInstall): void {
  const { deployment, serviceAccount } = install;
  const name = valueOf(deployment, 'spec.template.spec.serviceAccountName') ?? 'default';
  const labels = asMap(valueOf(serviceAccount, 'metadata.labels'));
  // An account that eksctl or Terraform made stays theirs.
  const isTheCharts = !serviceAccount || 'helm.sh/chart' in labels || labels[INSTANCE_LABEL] === install.releaseName;
  const create = isTheCharts && name !== 'default';
  rebuild.want('serviceAccount.create', create);
  if (name !== (create ? valueOf(deployment, 'metadata.name') : 'default')) rebuild.want('serviceAccount.name', name);
  if (!create) return;
  rebuild.want('serviceAccount.annotations', extraMarks(serviceAccount, 'annotations', install));
  rebuild.expect('ServiceAccount metadata.labels', extraMarks(serviceAccount, 'labels', install));
}

function rebuildService(rebuild: Rebuild, install: LiveInstall): void {
  const { deployment, service } = install;
  const annotations = extraMarks(service, 'annotations', install);
  rebuild.wantIfRead('service.annotations', annotations, 'Service metadata.annotations');
  rebuild.expect('Service metadata.labels', extraMarks(service, 'labels', install));
  rebuild.expect(
    'Service',
    { name: valueOf(service, 'metadata.name'), type: valueOf(service, 'spec.type') ?? 'ClusterIP' },
    { name: valueOf(deployment, 'metadata.name'), type: 'ClusterIP' },
  );
  rebuild.expect('Service spec.selector', valueOf(service, 'spec.selector'), selectorOf(deployment));
  for (const name of asList(valueOf(service, 'spec.ports')).map(nameOf)) {
    if (!PORT_NAMES.includes(name)) rebuild.cannotExpress(`Service spec.ports[${name}]`);
  }
}

function rebuildBudget(rebuild: Rebuild, { podDisruptionBudget }: LiveInstall): void {
  const { maxUnavailable, selector: _selector, ...others } = asMap(valueAt(podDisruptionBudget, ['spec']));
  rebuild.want('podDisruptionBudget.name', valueOf(podDisruptionBudget, 'metadata.name'));
  if (maxUnavailable !== undefined) rebuild.want('podDisruptionBudget.maxUnavailable', maxUnavailable);
  rebuild.expect('PodDisruptionBudget spec', others);
}

function rebuildMonitor(rebuild: Rebuild, install: LiveInstall): void {
  const spec = asMap(valueAt(install.serviceMonitor, ['spec']));
  const { endpoints, sampleLimit, selector: _selector, namespaceSelector: _namespaces, ...others } = spec;
  const [endpoint, ...more] = asList(endpoints);
  rebuild.want('serviceMonitor.enabled', true);
  rebuild.want('serviceMonitor.additionalLabels', extraMarks(install.serviceMonitor, 'labels', install));
  rebuild.want('serviceMonitor.endpointConfig', withoutDefaults(endpoint, { port: 'http-metrics', path: '/metrics' }));
  rebuild.wantIfRead('serviceMonitor.sampleLimit', sampleLimit, 'ServiceMonitor spec.sampleLimit');
  rebuild.expect('ServiceMonitor spec', { ...others, endpoints: more });
}
