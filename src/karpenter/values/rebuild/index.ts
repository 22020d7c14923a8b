import { asList, asMap, valueOf } from '../tree.ts';
import { rebuildCompanions } from './companions.ts';
import { controllerOf, rebuildController, rebuildNeighbours } from './containers.ts';
import { rebuildMetadata } from './metadata.ts';
import { rebuildPod, rebuildRollout } from './pod.ts';
import { Rebuild, type LiveInstall, type RebuiltValues } from './rebuild.ts';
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
