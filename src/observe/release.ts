import {
  isPending,
  listRevisions,
  liveRevision,
  readRevision,
  versionOfContent,
  type ReleaseRef,
  type Revision,
} from '../clients/helm/releases.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { refuseDeepValues } from '../karpenter/values/tree.ts';
import type { JsonObject } from '../lib/json.ts';

export interface ReleaseFacts {
  newest: Revision;
  /** Helm is at work on the newest revision, or was killed while it was. */
  isPending: boolean;
  /** All below describes this one: the newest that went live. */
  live: Revision;
  chartName: string;
  /** Without `v`. */
  chartVersion: string;
  chartDefaults: JsonObject;
  /** The user's own values. */
  values: JsonObject;
  manifest: string;
}

export async function observeRelease(kube: KubeClient, release: ReleaseRef): Promise<ReleaseFacts | undefined> {
  const revisions = await listRevisions(kube, release);
  const [newest, live] = [revisions[0], liveRevision(revisions)];
  const content = live && (await readRevision(kube, live));
  if (!newest || !live || !content) return undefined;
  refuseDeepValues(content.config, `Helm release ${release.namespace}/${release.name}`);
  const { metadata, values } = content.chart;
  return {
    newest,
    isPending: isPending(newest),
    live,
    chartName: metadata.name,
    chartVersion: versionOfContent(content),
    chartDefaults: values ?? {},
    values: content.config,
    manifest: content.manifest,
  };
}
