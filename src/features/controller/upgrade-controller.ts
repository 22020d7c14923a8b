import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { filesOfStoredChart, withChartFolder } from '../../clients/helm/chart-folder.ts';
import { labelOfRelease } from '../../clients/helm/client.ts';
import { versionOfContent, type ReleaseContent } from '../../clients/helm/releases.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import { DEPLOYMENTS } from '../../clients/kube/resources.ts';
import { KEEP_POLICY } from '../../karpenter/helm-marks.ts';
import { valuesForHop } from '../../karpenter/hop-values.ts';
import { versionOfImage } from '../../karpenter/image.ts';
import { droppedObjects } from '../../karpenter/leftovers.ts';
import { parseManifest, type ManifestObject } from '../../karpenter/manifest.ts';
import { CONTROLLER_CHART } from '../../karpenter/names.ts';
import { sameJson, type JsonObject } from '../../lib/json.ts';
import { declaredImageOf, deploymentSchema } from '../../observe/controller.ts';
import { objectsWouldBeDeleted } from '../findings.ts';
import { defineStep, DONE, toDo, type StepContext } from '../step.ts';
import { controllerRelease, markFor, readHistory, requirePlannedChart } from './release.ts';

interface Target {
  version: string;
  digest: string;
  isTarget: boolean;
}

function valuesFrom(original: ReleaseContent, { version, isTarget }: Target, { spec }: StepContext): JsonObject {
  const overrides = isTarget ? spec.karpenter.values : {};
  return valuesForHop({ from: versionOfContent(original), to: version, values: original.config, overrides }).values;
}

export const upgradeController = defineStep({
  kind: 'UpgradeController',
  deploys: true,
  skew: 'starts',
  reversible: true,
  args: z.object({ version: z.string(), digest: z.string(), isTarget: z.boolean() }),
  describe: ({ version }) => `Deploy the ${version} controller, with the release's own values translated`,

  async inspect(args, context) {
    const history = await readHistory(context);
    if (history.hasDeployed(markFor(context, 'upgrade'))) return DONE;
    const deploying = toDo(() => deploy(args, context));
    if (history.newest?.status !== 'deployed') return deploying;
    const live = await history.readLive();
    if (versionOfContent(live) !== args.version) return deploying;

    const { namespace, fullName: name } = context.install;
    const deployment = await context.kube.get({ ...DEPLOYMENTS, namespace, name }, deploymentSchema);
    const hasImage = deployment && versionOfImage(declaredImageOf(deployment), live.chart.values) === args.version;
    return hasImage && sameJson(live.config, valuesFrom(await history.readOriginal(), args, context))
      ? DONE
      : deploying;
  },
});

async function deploy(args: Target, context: StepContext): Promise<void> {
  const { source, helm, kube, signal } = context;
  const [history, chart, kubernetes] = await Promise.all([
    readHistory(context),
    source.chart(CONTROLLER_CHART, args.version, signal),
    kube.serverVersion(),
  ]);
  requirePlannedChart(context, `${CONTROLLER_CHART} ${args.version}`, args.digest, chart.digest);
  const release = controllerRelease(context);
  const values = valuesFrom(await history.readOriginal(), args, context);
  await guardDroppedObjects(
    context,
    await history.readLive(),
    await helm.render({ release, chart, values, kubernetes }),
  );
  await helm.deploy({ release, chartPath: chart.path, values, mark: markFor(context, 'upgrade') });
}

async function guardDroppedObjects(context: StepContext, live: ReleaseContent, after: ManifestObject[]): Promise<void> {
  const { kube, install } = context;
  const { toKeep, vital } = droppedObjects({
    ...install,
    before: parseManifest(live.manifest),
    valuesBefore: live.config,
    after,
  });
  if (vital.length > 0) {
    throw new Problem({
      code: objectsWouldBeDeleted.code,
      object: labelOfRelease(controllerRelease(context)),
      cause: `The upgrade would delete ${vital.map(({ kind, metadata }) => `${kind} ${metadata.name}`).join(', ')}`,
      remedy: 'Remove the value that renames or disables them',
    });
  }
  for (const { apiVersion, kind, metadata } of toKeep) {
    const ref = await kube.locate({
      apiVersion,
      kind,
      name: metadata.name,
      namespace: metadata.namespace ?? install.namespace,
    });
    if (ref) await unlessStatus([404], kube.patch(ref, { metadata: { annotations: KEEP_POLICY } }));
  }
}

/** An upgrade to the stored chart, since `helm rollback` cannot mark its revision as ours. */
export const restoreController = defineStep({
  kind: 'RestoreController',
  deploys: true,
  reversible: true,
  args: z.object({ version: z.string() }),
  describe: ({ version }) => `Put back the ${version} controller, with the values that it had`,

  async inspect(_args, context) {
    const history = await readHistory(context);
    return !history.isTouched || history.hasDeployed(markFor(context, 'undo')) ? DONE : toDo(() => restore(context));
  },
});

async function restore(context: StepContext): Promise<void> {
  const { chart, config: values } = await (await readHistory(context)).readOriginal();
  await withChartFolder(filesOfStoredChart(chart), (chartPath) =>
    context.helm.deploy({ release: controllerRelease(context), chartPath, values, mark: markFor(context, 'undo') }),
  );
}
