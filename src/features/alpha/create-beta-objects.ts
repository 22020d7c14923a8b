import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { orRefusal, Refusal } from '../../api/problem.ts';
import { missingSuccessors } from '../../karpenter/beta-successors.ts';
import { NODE_CLASS, NODE_POOL, NODE_TEMPLATE, POOL_HASH, PROVISIONER } from '../../karpenter/names.ts';
import { typeAt } from '../../observe/crds.ts';
import { rawOf, readConfigObjects, type ConfigObject } from '../../observe/objects.ts';
import { formatObject, unreadyObjects } from '../../observe/readiness.ts';
import { defineStep, DONE, toDo, type Inspection, type StepContext } from '../step.ts';
import { refusalFinding } from './checks/convertible.ts';

// The steps that take a cluster from Provisioners to NodePools.

const texts = z.record(z.string(), z.string());

/** Only the pools that take over from a Provisioner must be ready, and with them their classes. */
function inspectReadiness(live: ConfigObject[]): Inspection {
  const provisioners = live.filter(({ kind }) => kind === PROVISIONER.kind).map(({ metadata }) => metadata.name);
  const pools = live.filter(({ kind, metadata }) => kind === NODE_POOL.kind && provisioners.includes(metadata.name));
  const unready = unreadyObjects([...pools, ...live.filter(({ kind }) => kind === NODE_CLASS.kind)], false);
  const faults = pools.flatMap((pool) => {
    const fault = unready.get(formatObject(pool));
    const ofClass = [...unready].find(([label]) => fault?.startsWith(`${label} `))?.[1];
    if (fault) return [`${pool.metadata.name}: ${fault}${ofClass ? `, ${ofClass}` : ''}`];
    return POOL_HASH in pool.metadata.annotations ? [] : [`${pool.metadata.name}: Karpenter has not seen it yet`];
  });
  if (faults.length === 0) return DONE;
  return { state: 'Waiting', message: `Not ready: ${counted('NodePool', faults)}`, remaining: faults.length };
}

export const createBetaObjects = defineStep({
  kind: 'CreateBetaObjects',
  // A NodePool may launch a node at once, and 0.31 would never terminate it.
  reversible: false,
  args: z.object({
    classSettings: z.object({
      tags: texts.optional(),
      defaultInstanceProfile: z.string().optional(),
      eniLimitedPodDensity: z.boolean().optional(),
    }),
    profileRoles: texts,
  }),
  describe: () =>
    'Create a NodePool for each Provisioner and an EC2NodeClass for each template, and wait until they are ready',

  async inspect(settings, context) {
    const live = await readConfigObjects(context.kube, PROVISIONER, NODE_TEMPLATE, NODE_POOL, NODE_CLASS);
    const successors = orRefusal(() => missingSuccessors(rawOf(live), settings));
    if (successors instanceof Refusal) return { state: 'Blocked', finding: refusalFinding(successors, context.hop) };
    return successors.objects.length > 0 ? toDo(() => create(context, successors.objects)) : inspectReadiness(live);
  },
});

async function create(context: StepContext, objects: ConfigObject['raw'][]): Promise<void> {
  // Classes go first: a Provisioner that has its pool is not converted again.
  for (const kind of [NODE_CLASS, NODE_POOL]) {
    for (const object of objects.filter((candidate) => candidate.kind === kind.kind))
      await context.kube.createIfAbsent(typeAt(kind, 'v1beta1'), object);
  }
}
