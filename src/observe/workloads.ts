import { z } from 'zod';
import type { KubeClient, ListOptions } from '../clients/kube/client.ts';
import { DAEMON_SETS, DEPLOYMENTS, PODS, STATEFUL_SETS, type ResourceType } from '../clients/kube/resources.ts';
import { stringMap } from '../clients/kube/schemas.ts';
import { podTemplateSchema, reliancesOf, type RetiredKeyUse } from '../karpenter/retired-keys.ts';
import { valueAt } from '../lib/json.ts';
import type { Install } from './install.ts';
import { NOT_A_PROBE } from './objects.ts';

/** A pod or a pod template that relies on a key that Karpenter retires. No other is kept. */
export interface Workload {
  kind: string;
  namespace: string;
  name: string;
  reliesOn: RetiredKeyUse[];
}

const TEMPLATE = ['spec', 'template'];
const TEMPLATE_HOLDERS: [ResourceType, string[]][] = [
  [DEPLOYMENTS, TEMPLATE],
  [STATEFUL_SETS, TEMPLATE],
  [DAEMON_SETS, TEMPLATE],
  [{ apiVersion: 'batch/v1', kind: 'CronJob', plural: 'cronjobs' }, ['spec', 'jobTemplate', ...TEMPLATE]],
];
const LIVE_PODS = 'status.phase!=Succeeded,status.phase!=Failed';
// A whole pod is some ten times the size of its metadata.
const WHOLE_OBJECTS_A_PAGE = 250;

const objectSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string(), namespace: z.string(), labels: stringMap }),
});

/** Templates first, then pods. Without `podSpecs`, a pod is judged by its annotations alone. */
export async function observeWorkloads(kube: KubeClient, install: Install, podSpecs: boolean): Promise<Workload[]> {
  const ownLabels = Object.entries(install.deployment.spec.selector.matchLabels);
  const scan = async (type: ResourceType, path: string[], options: ListOptions): Promise<Workload[]> => {
    const found: Workload[] = [];
    for await (const page of kube.pages(type, objectSchema, { labelSelector: NOT_A_PROBE, ...options })) {
      for (const object of page) {
        const { name, namespace, labels } = object.metadata;
        // The controller's own rules change with its chart.
        const isController =
          namespace === install.namespace && ownLabels.every(([key, value]) => labels[key] === value);
        const reliesOn = isController ? [] : reliancesOf(podTemplateSchema.parse(valueAt(object, path)));
        if (reliesOn.length > 0) found.push({ kind: type.kind, namespace, name, reliesOn });
      }
    }
    return found;
  };
  const whole = { pageSize: WHOLE_OBJECTS_A_PAGE };
  const templates: Workload[][] = [];
  for (const [type, path] of TEMPLATE_HOLDERS) templates.push(await scan(type, path, whole));
  const pods = await scan(PODS, [], { fieldSelector: LIVE_PODS, ...(podSpecs ? whole : { metadataOnly: true }) });
  return [...templates, pods].flat();
}
