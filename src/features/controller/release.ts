import { Problem } from '../../api/problem.ts';
import type { Spec } from '../../api/spec.ts';
import { labelOfRelease } from '../../clients/helm/client.ts';
import {
  listRevisions,
  liveRevision,
  readRevision,
  type ReleaseContent,
  type ReleaseRef,
  type Revision,
  type RevisionMark,
} from '../../clients/helm/releases.ts';
import { findController, type Deployment } from '../../observe/controller.ts';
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
  /** What the user had before this hop, or has put there since. */
  readOriginal(): Promise<ReleaseContent>;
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
    throw new Problem({
      code: 'ReleaseMissing',
      object: labelOfRelease(release),
      cause: 'Its record, which holds your values, was deleted during the run',
      remedy: 'Delete the KarpenterUpgrade and apply it again, to plan from what runs now',
    });
  };
  return {
    newest: revisions[0],
    isTouched: revisions.some(isOfHop),
    hasDeployed: ({ runId, purpose }) => {
      // Only the last try counts: with no deployed revision left, Helm marks a failed one as superseded.
      const last = revisions.find(({ mark }) => mark?.runId === runId && mark.purpose === purpose);
      return last?.status === 'deployed' || last?.status === 'superseded';
    },
    readOriginal: () => read(liveRevision(revisions.filter((revision) => !isOfHop(revision)))),
    readLive: () => read(liveRevision(revisions)),
  };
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
