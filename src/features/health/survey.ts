import { once } from 'node:events';
import { Problem } from '../../api/problem.ts';
import type { Spec } from '../../api/spec.ts';
import type { Clients } from '../../clients/index.ts';
import { crdFieldsOf } from '../../karpenter/crds.ts';
import { NO_IMAGES } from '../../karpenter/images/facts.ts';
import { kubernetesMinorOf } from '../../karpenter/kubernetes-support.ts';
import type { AwsHints } from '../../observe/aws/facts.ts';
import { awsHintsOf } from '../../observe/aws/hints.ts';
import { observeAws } from '../../observe/aws/index.ts';
import type { Cluster } from '../../observe/cluster.ts';
import { observeEks } from '../../observe/eks.ts';
import { observeImages } from '../../observe/images.ts';
import { renderCrds } from '../../observe/sources.ts';
import { awsAccessDenied } from '../findings.ts';
import { imagesToObserve } from '../images/checks/present.ts';
import type { Survey } from './checks/health.ts';

const DEADLINE_SECONDS = 25;

export interface SurveyRequest {
  cluster: Cluster;
  spec: Spec;
  /** The Kubernetes minors ahead that are asked about. */
  minors?: string[];
  /** Of the same release. What cannot have changed, was denied, or cannot be read just now is taken from it. */
  earlier?: Survey | undefined;
}

/** Reads AWS and the release's sources. Whatever is denied, fails or is slow goes into `unread`, and the rest goes on. */
export async function surveyInstall(clients: Clients, request: SurveyRequest): Promise<Survey> {
  const unread: Survey['unread'] = {};
  const { signal, read } = readerOf(clients.signal, unread);
  const hints = awsHintsOf(request.cluster, request.spec);
  if (!hints)
    unread.AWS = { cause: "Karpenter's settings do not name the cluster", remedy: 'Set spec.aws.clusterName' };
  const [ofRelease, ofAccount] = await Promise.all([
    readRelease({ ...clients, signal }, request, read),
    hints && readAccount({ ...clients, signal }, { ...request, hints }, read),
  ]);
  return { ...ofRelease, ...ofAccount, unread };
}

async function readRelease(
  clients: Clients,
  { cluster, earlier }: SurveyRequest,
  read: Reader['read'],
): Promise<Partial<Survey>> {
  const { version } = cluster.install;
  const readCrdFields = async (): Promise<Survey['crdFields']> =>
    (await renderCrds(clients, version, cluster.kubernetes)).crds.map(crdFieldsOf);
  const [template, crdFields] = await Promise.all([
    earlier?.template ?? read("The rights of Karpenter's IAM role", clients.source.template(version, clients.signal)),
    earlier?.crdFields ?? read("The CRDs' fields", readCrdFields()),
  ]);
  return { template, crdFields };
}

async function readAccount(
  { aws, signal }: Clients,
  { cluster, hints, minors = [], earlier = { unread: {} } }: SurveyRequest & { hints: AwsHints },
  read: Reader['read'],
): Promise<Partial<Survey>> {
  const { wanted, imageIds } = imagesToObserve(cluster, [`1.${kubernetesMinorOf(cluster.kubernetes)}`, ...minors]);
  const [facts, images, eks] = await Promise.all([
    read("Karpenter's IAM role", observeAws(aws, hints, signal), earlier.aws),
    earlier.images?.denied
      ? earlier.images
      : read('Node images', observeImages(aws, hints.region, wanted, imageIds, signal)),
    earlier.eks?.problems.some(({ code }) => code === awsAccessDenied.code)
      ? earlier.eks
      : read('EKS', observeEks(aws, hints, minors, signal), earlier.eks),
  ]);
  return { aws: facts, images, eks, ...ofOtherAccount(hints, facts?.place?.account) };
}

/** Another account has other images, and may have a cluster of the same name. What it says of them is no answer. */
function ofOtherAccount({ annotatedRoleArn, clusterName }: AwsHints, ours: string | undefined): Partial<Survey> {
  const theirs = annotatedRoleArn?.split(':')[4];
  if (!theirs || !ours || theirs === ours) return {};
  const cause = `the cluster is in account ${theirs}, and these credentials are for ${ours}`;
  const problem = { code: 'OtherAccount', object: 'EKS', cause, remedy: 'Use credentials for that account' };
  return { images: { ...NO_IMAGES, denied: cause }, eks: { clusterName, problems: [problem] } };
}

interface Reader {
  signal: AbortSignal;
  read: <T>(part: string, reading: Promise<T>, fallback?: T) => Promise<T | undefined>;
}

function readerOf(stop: AbortSignal, unread: Survey['unread']): Reader {
  const deadline = AbortSignal.timeout(DEADLINE_SECONDS * 1000);
  // The SDK does not pass a signal on to whatever fetches its credentials.
  const late = once(deadline, 'abort').then(() => {
    const cause = `no answer came within ${DEADLINE_SECONDS} s`;
    return { cause, remedy: 'Check the network path to it, and any proxy' };
  });
  const read: Reader['read'] = async (part, reading, fallback) => {
    const settled = reading.then(
      (value) => ({ value }),
      (error: unknown) => {
        stop.throwIfAborted();
        if (deadline.aborted) return late;
        if (error instanceof Problem) return error.details;
        throw error;
      },
    );
    const outcome = await Promise.race([settled, late]);
    if ('value' in outcome) return outcome.value;
    if (fallback === undefined) unread[part] = outcome;
    return fallback;
  };
  return { signal: AbortSignal.any([stop, deadline]), read };
}
