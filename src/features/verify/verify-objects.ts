import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { readConfigObjects } from '../../observe/objects.ts';
import { unreadyUnder } from '../../observe/readiness.ts';
import { readDeploymentAt } from '../controller/verify-rollout.ts';
import { defineStep, DONE, waiting, type Inspection, type StepContext } from '../step.ts';
import { readBaseline } from './baseline.ts';

/** Waits for the pools and classes that were ready when the hop began. */
export async function inspectReadiness(version: string, { kube, notes }: StepContext): Promise<Inspection> {
  const objects = await readConfigObjects(kube, NODE_CLASS, NODE_POOL);
  const excused = new Set(readBaseline(notes)?.unready);
  const faults = [...unreadyUnder(version, objects)]
    .filter(([name]) => !excused.has(name))
    .map(([name, fault]) => `${name}: ${fault}`);
  return faults.length === 0 ? DONE : waiting(`Not ready: ${counted('object', faults)}`);
}

export const verifyObjects = defineStep({
  kind: 'VerifyObjects',
  skew: 'ends',
  reversible: true,
  args: z.object({ version: z.string() }),
  describe: () => 'Wait until the pools and classes that were ready are ready again',

  async inspect({ version }, context) {
    const [readiness] = await Promise.all([inspectReadiness(version, context), readDeploymentAt(version, context)]);
    return readiness;
  },
});
