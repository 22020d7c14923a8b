import { Problem } from '../../api/problem.ts';
import type { Spec } from '../../api/spec.ts';
import { formatRelease } from '../../clients/helm/client.ts';
import {
  listRevisions,
  liveRevision,
  readRevision,
  versionOfContent,
  type ReleaseContent,
  type ReleaseRef,
  type Revision,
  type RevisionMark,
} from '../../clients/helm/releases.ts';
import { DEPLOYMENTS, type ObjectRef } from '../../clients/kube/resources.ts';
import { parseManifest } from '../../karpenter/manifest.ts';
import { controllerShapeIn } from '../../karpenter/rendered-controller.ts';
import { deploymentSchema, findController, type Deployment } from '../../observe/controller.ts';
import { observeInstall, type Install } from '../../observe/install.ts';
import type { StepContext } from '../step.ts';

type Context = Pick<StepContext, 'kube' | 'spec' | 'install'>;

/** A run stays with the install that it began on, whatever the spec names by now. */
export function hintsOf({ spec, install }: Omit<Context, 'kube'>): Spec['karpenter'] {
  return { ...spec.karpenter, namespace: install.namespace, releaseName: install.releaseName };
}

export function readInstall(context: Context): Promise<Install> {
  return observeInstall(context.kube, hintsOf(context));
}

export function readController(context: Context): Promise<Deployment> {
  return findController(context.kube, hintsOf(context));
}

export function deploymentRef({ install }: Context): ObjectRef {
  return { ...DEPLOYMENTS, namespace: install.namespace, name: install.fullName };
}

/** The Deployment that the run began on, by its name. */
export function readDeployment(context: Context): Promise<Deployment | undefined> {
  return context.kube.get(deploymentRef(context), deploymentSchema);
}

export function controllerRelease({ install }: StepContext): ReleaseRef {
  return { namespace: install.namespace, name: install.releaseName };
}

export function markFor({ runId, hop, attempt }: StepContext, action: 'upgrade' | 'undo'): RevisionMark {
  return { runId, purpose: `${hop}_${action}_${attempt}` };
}

/** The revisions of the controller's release, as one hop sees them. */
export interface ReleaseHistory {
  newest: Revision | undefined;
  /** This hop has begun to change the release. */
  isTouched: boolean;
  /** Whether Helm finished a revision with this mark, even if someone has made a later one. */
  hasDeployed(mark: RevisionMark): boolean;
  /** The revision with the user's latest values: from before this hop, or deployed by someone else since. */
  readUsersLatest(): Promise<ReleaseContent>;
  /** What a rollback returns to, given the revision that was live when the hop was planned. */
  findOriginal(planned: number | undefined): Promise<{ number: number; content: ReleaseContent }>;
  /** The numbers of the revisions after that one which someone else has deployed, newest first. */
  othersAfter(number: number): number[];
  /** What Helm will compare the next revision with. */
  readLive(): Promise<ReleaseContent>;
}

export async function readHistory(context: StepContext): Promise<ReleaseHistory> {
  const release = controllerRelease(context);
  const revisions = await listRevisions(context.kube, release);
  const isOfHop = ({ mark }: Revision): boolean =>
    mark?.runId === context.runId && mark.purpose.startsWith(`${context.hop}_`);
  const read = async (revision: Revision | undefined): Promise<ReleaseContent> => {
    const content = revision && (await readRevision(context.kube, revision));
    if (content) return content;
    throw releaseMissing(release);
  };
  const others = revisions.filter((revision) => !isOfHop(revision));
  const firstOfHop = revisions.findLast(isOfHop)?.number ?? Infinity;
  return {
    newest: revisions[0],
    isTouched: revisions.some(isOfHop),
    hasDeployed: ({ runId, purpose }) => {
      // Only the last try counts: with no deployed revision left, Helm marks a failed one as superseded.
      const last = revisions.find(({ mark }) => mark?.runId === runId && mark.purpose === purpose);
      return last !== undefined && wentLive(last);
    },
    readUsersLatest: () => read(liveRevision(others)),
    async findOriginal(planned) {
      const earlier = others.filter(({ number }) => number < firstOfHop);
      const first = planned === undefined ? liveRevision(earlier) : earlier.find(({ number }) => number === planned);
      if (!first) throw releaseMissing(release);
      const content = await read(first);
      // New values for the same controller, deployed before the run came to it, still fit the CRDs of the backup.
      for (const later of earlier.filter((revision) => revision.number > first.number && wentLive(revision))) {
        const changed = await read(later);
        if (controllerOf(changed) === controllerOf(content)) return { number: later.number, content: changed };
      }
      return { number: first.number, content };
    },
    othersAfter: (after) => others.filter((it) => it.number > after && wentLive(it)).map(({ number }) => number),
    readLive: () => read(liveRevision(revisions)),
  };
}

function wentLive({ status }: Revision): boolean {
  return status === 'deployed' || status === 'superseded';
}

function controllerOf(content: ReleaseContent): string {
  return `${versionOfContent(content)} ${controllerShapeIn(parseManifest(content.manifest))?.image}`;
}

function releaseMissing(release: ReleaseRef): Problem {
  return new Problem({
    code: 'ReleaseMissing',
    object: formatRelease(release),
    cause: 'Its record, which holds your values, was deleted during the run',
    remedy: 'Delete the KarpenterUpgrade and apply it again, to plan from what runs now',
  });
}

/** Refuses a chart that is not the one that was planned and checked. A retry is a person's word that it may differ. */
export function requirePlannedChart({ attempt }: StepContext, chart: string, planned: string, found: string): void {
  if (planned === found || attempt > 0) return;
  throw new Problem({
    code: 'SourceChanged',
    object: `Chart ${chart}`,
    cause: `Its digest was ${planned} when the hop was planned, and is now ${found}`,
    remedy: 'Find out who changed the registry or the mirror, then retry',
  });
}
