import type { Finding } from '../../api/finding.ts';
import { asSentence, Problem } from '../../api/problem.ts';
import type { Spec } from '../../api/spec.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { observeCluster, type Cluster } from '../../observe/cluster.ts';

/** These are faults of the install. Any other error only means that it could not be looked at. */
const FAULTS = ['KarpenterNotFound', 'RecordsUnreadable'];

/** Reads no pod but the controller's. Resolves with a blocker where there is no install to read. */
export async function readInstall(
  kube: KubeClient,
  { karpenter }: Spec,
  scope: { withFleet: boolean },
): Promise<Cluster | Finding> {
  try {
    return await observeCluster(kube, karpenter, scope);
  } catch (error) {
    if (!(error instanceof Problem) || !FAULTS.includes(error.details.code)) throw error;
    const { code, object, cause, remedy } = error.details;
    return { code, severity: 'Blocker', message: `${object}: ${asSentence(cause)}`, remedy: asSentence(remedy) };
  }
}
