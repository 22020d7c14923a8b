// Where the control plane is. While EKS replaces the API servers, both minors answer, so EKS's word counts too.
import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { kubernetesMinorOf } from '../../karpenter/kubernetes-support.ts';
import { waiting, type Inspection, type StepContext } from '../step.ts';

export const WENT_BACK = 'ControlPlaneWentBack';

export const controlPlaneSchema = z.object({
  minor: z.string(),
  clusterName: z.string().optional(),
  region: z.string().optional(),
});
export type ControlPlane = z.infer<typeof controlPlaneSchema>;

export function isBehind(version: string, { minor }: ControlPlane): boolean {
  return (kubernetesMinorOf(version) ?? 0) < (kubernetesMinorOf(minor) ?? 0);
}

/** Undefined when EKS cannot be asked. */
export async function askEks(
  wanted: ControlPlane,
  { aws, signal }: StepContext,
): Promise<'Updating' | 'Behind' | 'There' | undefined> {
  const region = wanted.region ?? (await aws.defaultRegion());
  if (!region || !wanted.clusterName) return undefined;
  try {
    const { status, version } = (await (await aws.in(region, signal)).eks.cluster(wanted.clusterName)) ?? {};
    if (status === 'UPDATING') return 'Updating';
    return version && isBehind(version, wanted) ? 'Behind' : 'There';
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
}

/** For a control plane that has been at the minor. Undefined while it still is. */
export async function inspectRetreat(wanted: ControlPlane, context: StepContext): Promise<Inspection | undefined> {
  const version = await context.kube.serverVersion();
  if (!isBehind(version, wanted)) return undefined;
  const problem = new Problem({
    code: WENT_BACK,
    object: 'The control plane',
    cause: `It has gone back from ${wanted.minor} to ${version}`,
    remedy: `Retry once it is to go to ${wanted.minor} again`,
  });
  const answer = await askEks(wanted, context);
  if (answer === 'Behind') return { state: 'Failed', problem };
  const message = `The API server runs ${version} again. Waiting to see whether that lasts`;
  return waiting(message, { unlimited: answer !== undefined, onTimeout: problem, recheckInMs: 2500 });
}

/** An update may be a rollback, which more nodes of the new minor would stand in the way of. */
export async function inspectUpdate(
  wanted: ControlPlane | undefined,
  context: StepContext,
): Promise<Inspection | undefined> {
  if (!wanted || (await askEks(wanted, context)) !== 'Updating') return undefined;
  return waiting('EKS is updating the cluster, and no node moves until it is done', {
    unlimited: true,
    recheckInMs: 2500,
  });
}
