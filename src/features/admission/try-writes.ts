import type { Finding } from '../../api/finding.ts';
import type { Clients } from '../../clients/index.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { hasStatus, KubeError } from '../../clients/kube/errors.ts';
import { formatRef, type ObjectRef } from '../../clients/kube/resources.ts';
import { asMap } from '../../karpenter/values/tree.ts';
import { readEach } from '../../lib/concurrency.ts';
import { isRetreat, type PlanContext } from '../check.ts';
import { checkRejections, type Rejection } from './checks/refusals.ts';
import { dryRunsOf, type DryRun } from './planning/dry-runs.ts';

// A webhook that hangs must not hold preflight up for minutes.
const IMPATIENT = { retries: 1, timeoutMs: 15_000 };

/** Sends what the run will write as server-side dry runs, which pass through admission and store nothing. */
export async function tryWrites(
  { kube, store }: Clients,
  context: PlanContext,
  isOperator: boolean,
): Promise<Finding[]> {
  // With a broken webhook of Karpenter's own, every answer would be about that, and the way back must stay open.
  if (isRetreat(context) || context.cluster.conversionFailures.length > 0) return [];
  // The operator has no right to create pods beside Karpenter's, and should not be given one for this.
  const dryRuns = dryRunsOf(context, store.namespace).filter(
    ({ purpose }) => !isOperator || purpose !== 'controllerPod',
  );
  return tryDryRuns(kube, dryRuns, isOperator);
}

export async function tryDryRuns(kube: KubeClient, dryRuns: DryRun[], isOperator: boolean): Promise<Finding[]> {
  const types = new Map<string, Promise<ObjectRef | undefined>>();
  const rejections = await readEach(dryRuns, async (dryRun) => {
    const [apiVersion, kind] = [String(dryRun.object.apiVersion), String(dryRun.object.kind)];
    const key = `${apiVersion} ${kind}`;
    if (!types.has(key)) types.set(key, kube.locate({ apiVersion, kind, name: '', namespace: 'default' }));
    const type = await types.get(key);
    if (!type) return [];
    const { name, namespace } = asMap(dryRun.object.metadata);
    const home = typeof namespace === 'string' ? namespace : dryRun.namespace;
    return send(kube.with(IMPATIENT), { ...type, name: String(name), namespace: type.namespace && home }, dryRun);
  });
  return checkRejections(rejections.flat(), isOperator);
}

async function send(kube: KubeClient, ref: ObjectRef, dryRun: DryRun): Promise<Rejection[]> {
  const { name: _name, ...collection } = ref;
  const verb = dryRun.patch ? 'patch' : 'create';
  try {
    await (dryRun.patch
      ? kube.patch(ref, dryRun.patch, { dryRun: true })
      : kube.create(collection, dryRun.object, { dryRun: true }));
    return [];
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    if (dryRun.patch && hasStatus(error, 404)) return send(kube, ref, { ...dryRun, patch: undefined });
    const namespace = ref.namespace ?? dryRun.namespace;
    return [{ ...dryRun, namespace, label: formatRef(ref), verb, status: error.status, cause: error.details.cause }];
  }
}
