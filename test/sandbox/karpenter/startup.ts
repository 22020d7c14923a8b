import { dialectsOf } from './model/dialects.ts';
import { BETA_KUBELET } from './model/keys.ts';
import { annotationOf } from './model/objects.ts';
import type { Pool } from './model/objects.ts';
import type { Traits } from './model/traits.ts';
import { ApiError, hasStatus, messageOf } from './runtime/api.ts';
import type { Process } from './runtime/process.ts';

function collectionsOf(traits: Traits): string[] {
  return dialectsOf(traits).flatMap(({ pools, classes, claims }) => [pools, classes, ...(claims ? [claims] : [])]);
}

/** Asks discovery, which answers even while conversion is down, as it is before the first replica is up. */
async function requireCrds({ api }: Process, traits: Traits): Promise<void> {
  for (const collection of collectionsOf(traits)) {
    const [, groupVersion, plural] = /^\/apis\/(.+)\/(\w+)$/.exec(collection) ?? [];
    const served = await api.get<{ resources: { name: string }[] }>(`/apis/${groupVersion}`).catch((error: unknown) => {
      if (hasStatus(error, 404)) return { resources: [] };
      throw error;
    });
    if (!served.resources.some(({ name }) => name === plural)) {
      throw new Error(`no matches for ${plural} in version "${groupVersion}"`);
    }
  }
}

async function refuseKubeletAnnotation({ api }: Process): Promise<void> {
  const { items } = await api.get<{ items: Pool[] }>('/apis/karpenter.sh/v1/nodepools');
  const names = items
    .filter((pool) => annotationOf(pool, BETA_KUBELET) !== undefined)
    .map((pool) => pool.metadata.name);
  if (names.length > 0) {
    throw new Error(
      `${BETA_KUBELET} is not supported on Karpenter v1.1+, and is still on NodePools ${names.join(', ')}`,
    );
  }
}

/** Throws whatever makes this release exit at start. */
export async function checkStart(process: Process, traits: Traits): Promise<void> {
  const { cloud, roleArn, env } = process.setup;
  if (traits.requiresQueue && env.INTERRUPTION_QUEUE && !(await cloud.hasQueue(env.INTERRUPTION_QUEUE))) {
    throw new Error('fetching queue url, AWS.SimpleQueueService.NonExistentQueue: The specified queue does not exist');
  }
  await requireCrds(process, traits);
  if (traits.refusesKubeletAnnotation) await refuseKubeletAnnotation(process);
  await cloud.authorize(roleArn, 'ec2:DescribeInstanceTypes', '*').catch((error: unknown) => {
    throw new Error(`ec2 api connectivity check failed, ${messageOf(error)}`);
  });
}

/** Stands for the sync of a replica's caches, without the cost of filling them on a standby. */
export async function untilReadable(process: Process, traits: Traits): Promise<void> {
  while (process.running) {
    try {
      await Promise.all(collectionsOf(traits).map((path) => process.api.get(`${path}?limit=1`)));
      return;
    } catch (error) {
      process.report('syncing caches', error);
      await process.sleep(1000);
    }
  }
}

/** The late beta patches read a NodePool as v1 each minute, and panic at the third failure in a row. */
export async function guardConversion(process: Process): Promise<void> {
  let failures = 0;
  while (process.running) {
    const error = await process.api.get('/apis/karpenter.sh/v1/nodepools?limit=1').catch((cause: unknown) => cause);
    failures = error instanceof ApiError && error.message.includes('conversion webhook') ? failures + 1 : 0;
    if (failures > 2) process.crash(`validating conversion webhook reachable, ${messageOf(error)}`);
    await process.sleep(60_000);
  }
}
