import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { filesOfStoredChart, withChartFolder } from '../../clients/helm/chart-folder.ts';
import { formatRelease } from '../../clients/helm/client.ts';
import { versionOfContent, type ReleaseContent } from '../../clients/helm/releases.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import { KEEP_POLICY } from '../../karpenter/helm-marks.ts';
import { valuesForHop } from '../../karpenter/hop-values.ts';
import { versionOfImage } from '../../karpenter/image.ts';
import { droppedObjects } from '../../karpenter/leftovers.ts';
import { parseManifest, type ManifestObject } from '../../karpenter/manifest.ts';
import { CONTROLLER_CHART } from '../../karpenter/names.ts';
import { hasConversionWebhook } from '../../karpenter/releases.ts';
import { sameJson, type JsonObject } from '../../lib/json.ts';
import { declaredImageOf } from '../../observe/controller.ts';
import { objectsWouldBeDeleted } from '../findings.ts';
import { defineStep, DONE, toDo, type Inspection, type StepContext } from '../step.ts';
import { inspectRestriction } from '../crds/admission-webhooks.ts';
import { inspectPause, pauseIfAllPodsWouldStop } from './keep-pod-ready.ts';
import { controllerRelease, markFor, readDeployment, readHistory, requirePlannedChart } from './release.ts';
import { requireNoOtherRelease } from './verify-rollout.ts';

const targetSchema = z.object({
  version: z.string(),
  digest: z.string(),
  isTarget: z.boolean(),
  /** The chart brings admission webhooks that the API server has never had to reach. */
  addsWebhooks: z.boolean().optional(),
});
type Target = z.infer<typeof targetSchema>;

function valuesFrom(original: ReleaseContent, { version, isTarget }: Target, { spec }: StepContext): JsonObject {
  const overrides = isTarget ? spec.karpenter.values : {};
  return valuesForHop({ from: versionOfContent(original), to: version, values: original.config, overrides }).values;
}

export const upgradeController = defineStep({
  kind: 'UpgradeController',
  deploys: true,
  skew: 'starts',
  reversible: true,
  abandonsOnFailure: true,
  args: targetSchema,
  describe: ({ version }) => `Deploy the ${version} controller, with the release's own values translated`,

  async inspect(args, context) {
    if (!(await isDeployed(args, context))) {
      await requireNoOtherRelease(context);
      return toDo(() => deploy(args, context));
    }
    const restriction = args.addsWebhooks ? await inspectRestriction(context.kube, true) : undefined;
    return restriction ?? (await inspectPause(context)) ?? DONE;
  },
  abandon: (context) => applyNow(inspectPause(context)),
});

async function isDeployed(args: Target, context: StepContext): Promise<boolean> {
  const history = await readHistory(context);
  if (history.hasDeployed(markFor(context, 'upgrade'))) return true;
  if (history.newest?.status !== 'deployed') return false;
  const live = await history.readLive();
  if (versionOfContent(live) !== args.version) return false;

  const deployment = await readDeployment(context);
  if (!deployment || versionOfImage(declaredImageOf(deployment), live.chart.values) !== args.version) return false;
  return sameJson(live.config, valuesFrom(await history.readUsersLatest(), args, context));
}

async function deploy(args: Target, context: StepContext): Promise<void> {
  const { source, helm, kube, signal } = context;
  const [history, chart, kubernetes] = await Promise.all([
    readHistory(context),
    source.chart(CONTROLLER_CHART, args.version, signal),
    kube.serverVersion(),
  ]);
  requirePlannedChart(context, `${CONTROLLER_CHART} ${args.version}`, args.digest, chart.digest);
  const release = controllerRelease(context);
  const values = valuesFrom(await history.readUsersLatest(), args, context);
  const manifest = await helm.render({ release, chart, values, kubernetes });
  await guardDroppedObjects(context, await history.readLive(), manifest);
  await pauseIfAllPodsWouldStop(context, manifest);
  await helm.deploy({ release, chartPath: chart.path, values, mark: markFor(context, 'upgrade') });
  // Not left to the next pass, which a suspension could put off.
  if (args.addsWebhooks) await applyNow(inspectRestriction(kube, true));
  await applyNow(inspectPause(context));
}

async function applyNow(inspecting: Promise<Inspection | undefined>): Promise<undefined> {
  const inspection = await inspecting;
  if (inspection?.state === 'ToDo') await inspection.apply();
}

async function guardDroppedObjects(context: StepContext, live: ReleaseContent, after: ManifestObject[]): Promise<void> {
  const { kube, install } = context;
  const before = parseManifest(live.manifest);
  const { toKeep, vital } = droppedObjects({ ...install, before, valuesBefore: live.config, after });
  if (vital.length > 0) {
    throw new Problem({
      code: objectsWouldBeDeleted.code,
      object: formatRelease(controllerRelease(context)),
      cause: `The upgrade would delete ${vital.map(({ kind, metadata }) => `${kind} ${metadata.name}`).join(', ')}`,
      remedy: 'Remove the value that renames or disables them',
    });
  }
  for (const { apiVersion, kind, metadata } of toKeep) {
    const namespace = metadata.namespace ?? install.namespace;
    const ref = await kube.locate({ apiVersion, kind, name: metadata.name, namespace });
    if (ref) await unlessStatus([404], kube.patch(ref, { metadata: { annotations: KEEP_POLICY } }));
  }
}

/** An upgrade to the stored chart, since `helm rollback` cannot mark its revision as ours. */
export const restoreController = defineStep({
  kind: 'RestoreController',
  deploys: true,
  reversible: true,
  args: z.object({ version: z.string(), revision: z.number().optional() }),
  describe: ({ version }) => `Put back the ${version} controller, with the values that it had`,

  async inspect({ version, revision }, context) {
    const inspection = await inspectRestoration(revision, context);
    if (inspection.state !== 'Done') return inspection;
    // A release with no conversion may have had admission webhooks of its own, and gets them back whole.
    const restriction = hasConversionWebhook(version) ? undefined : await inspectRestriction(context.kube, false);
    return restriction ?? (await inspectPause(context)) ?? inspection;
  },
  abandon: (context) => applyNow(inspectPause(context)),
});

async function inspectRestoration(planned: number | undefined, context: StepContext): Promise<Inspection> {
  const history = await readHistory(context);
  if (!history.isTouched && planned === undefined) return DONE;
  const original = await history.findOriginal(planned);
  const others = history.othersAfter(original.number);
  if (!history.isTouched && others.length === 0) return DONE;
  const mark = markFor(context, 'undo');
  if (history.hasDeployed(mark)) {
    const note = `Someone else deployed revision ${others[0]} during the hop. Its values are not in effect now; helm history still has them`;
    return others.length > 0 ? { state: 'Done', note } : DONE;
  }
  await requireNoOtherRelease(context);
  const { chart, config: values } = original.content;
  const release = controllerRelease(context);
  const deployFrom = (chartPath: string): Promise<void> => context.helm.deploy({ release, chartPath, values, mark });
  return toDo(() => withChartFolder(filesOfStoredChart(chart), deployFrom));
}
