import { isDeepStrictEqual } from 'node:util';
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { RUN_LABEL, GROUP } from '../../api/resource.ts';
import type { KubeClient } from '../kube/client.ts';
import { SECRETS, type ObjectRef } from '../kube/resources.ts';
import { jsonObject } from '../kube/schemas.ts';

export interface ReleaseRef {
  namespace: string;
  name: string;
}

/** Which run made a revision, and for which of its steps. */
export interface RevisionMark {
  runId: string;
  purpose: string;
}

export interface Revision extends ReleaseRef {
  number: number;
  /** `deployed`, `superseded`, `failed`, `pending-upgrade` and so on. */
  status: string;
  /** Undefined for a revision that someone else made. */
  mark: RevisionMark | undefined;
}

const REVISION_LABEL = `${GROUP}/revision`;
const PURPOSE_LABEL = `${GROUP}/purpose`;

const chartFiles = z.array(z.object({ name: z.string(), data: z.string().nullish() })).nullish();
const contentSchema = z.object({
  config: jsonObject.nullish().transform((config) => config ?? {}),
  manifest: z.string().default(''),
  info: z.object({ description: z.string().optional() }).optional(),
  chart: z.object({
    metadata: z.looseObject({ name: z.string(), version: z.string() }),
    values: jsonObject.nullish(),
    templates: chartFiles,
    files: chartFiles,
  }),
});
const secretSchema = z.object({
  metadata: z.object({ resourceVersion: z.string() }),
  data: z.object({ release: z.string() }),
});

export type ReleaseContent = z.infer<typeof contentSchema>;

/** Helm copies labels to later revisions, whoever makes them, so the mark names the one revision that it is for. */
export function labelsFor(mark: RevisionMark, revision: number): Record<string, string> {
  return { [RUN_LABEL]: mark.runId, [PURPOSE_LABEL]: mark.purpose, [REVISION_LABEL]: String(revision) };
}

/** Newest first. Read from Helm's own Secrets, since `helm list` hides a pending release and costs a process. */
export async function listRevisions(kube: KubeClient, release: ReleaseRef): Promise<Revision[]> {
  const labelSelector = `owner=helm,name=${release.name}`;
  const secrets = await kube.listMetadata({ ...SECRETS, namespace: release.namespace }, { labelSelector });
  const revisions = secrets.map(({ labels }) => ({
    namespace: release.namespace,
    name: release.name,
    number: Number(labels.version),
    status: labels.status ?? 'unknown',
    mark:
      labels[REVISION_LABEL] === labels.version
        ? { runId: labels[RUN_LABEL] ?? '', purpose: labels[PURPOSE_LABEL] ?? '' }
        : undefined,
  }));
  return revisions.sort((a, b) => b.number - a.number);
}

export function isPending(revision: Revision): boolean {
  return revision.status.startsWith('pending-') || revision.status === 'uninstalling';
}

/** The newest revision that went live, which is the one that Helm compares an upgrade with. */
export function liveRevision(revisions: Revision[]): Revision | undefined {
  const [newest] = revisions;
  // With no deployed revision left, Helm marks a failed try as superseded, just before it records the next.
  const isEarlierTry = (revision: Revision): boolean =>
    revision !== newest && revision.mark !== undefined && isDeepStrictEqual(revision.mark, newest?.mark);
  const wentLive = (revision: Revision): boolean =>
    revision.status === 'deployed' || (revision.status === 'superseded' && !isEarlierTry(revision));
  return revisions.find(wentLive) ?? newest;
}

export async function readRevision(kube: KubeClient, revision: Revision): Promise<ReleaseContent | undefined> {
  const secret = await kube.get(secretOf(revision), secretSchema);
  return secret && contentSchema.parse(decode(secret.data.release));
}

export function versionOfContent({ chart }: ReleaseContent): string {
  return chart.metadata.version.replace(/^v/, '');
}

/** Unlocks a release whose Helm was killed. Helm has no command for this that does not also roll back. */
export async function markFailed(kube: KubeClient, revision: Revision): Promise<void> {
  const secret = await kube.get(secretOf(revision), secretSchema);
  if (!secret) return;
  const release = z.looseObject({ info: jsonObject }).parse(decode(secret.data.release));
  release.info = { ...release.info, status: 'failed', description: 'Interrupted; karpenter-upgrade runs it again' };
  const encoded = gzipSync(JSON.stringify(release)).toString('base64');
  await kube.patch(secretOf(revision), {
    metadata: { resourceVersion: secret.metadata.resourceVersion, labels: { status: 'failed' } },
    data: { release: Buffer.from(encoded).toString('base64') },
  });
}

function secretOf({ namespace, name, number }: Revision): ObjectRef {
  return { ...SECRETS, namespace, name: `sh.helm.release.v1.${name}.v${number}` };
}

function decode(data: string): unknown {
  return JSON.parse(gunzipSync(Buffer.from(Buffer.from(data, 'base64').toString(), 'base64')).toString());
}
