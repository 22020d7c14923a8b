import { z } from 'zod';
import { backupName, writeBackup } from '../../clients/backups.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import type { ResourceType } from '../../clients/kube/resources.ts';
import { jsonObject } from '../../clients/kube/schemas.ts';
import { ALL_KINDS } from '../../karpenter/names.ts';
import { isObject, type JsonObject } from '../../lib/json.ts';
import { readCrds, storedType } from '../../observe/crds.ts';
import type { Install } from '../../observe/install.ts';
import { NOT_A_PROBE } from '../../observe/objects.ts';
import { readInstall } from '../controller/release.ts';
import { defineStep, DONE, toDo, type StepContext } from '../step.ts';
import { readBaseline } from '../verify/baseline.ts';
import { BaselineTaker } from '../verify/take-baseline.ts';

export const backUp = defineStep({
  kind: 'BackUp',
  reversible: true,
  args: z.object({ version: z.string(), awsFiles: z.record(z.string(), z.string()) }),
  describe: ({ version }) =>
    `Back up ${version}: pools, classes, claims, CRDs, values, policies and the stack's template`,

  inspect: ({ awsFiles }, context) =>
    readBaseline(context.notes)?.hop === context.hop ? DONE : toDo(() => takeWithBaseline(context, awsFiles)),
});

async function takeWithBaseline(context: StepContext, awsFiles: Record<string, string>): Promise<void> {
  const install = await readInstall(context);
  const baseline = new BaselineTaker(install);
  await takeBackup(context, install, awsFiles, baseline);
  await baseline.write(context);
}

export async function takeBackup(
  context: StepContext,
  install: Install,
  awsFiles: Record<string, string>,
  baseline?: BaselineTaker,
): Promise<void> {
  const { kube, store, runId, hop, clock } = context;
  const { namespace, releaseName } = context.install;
  const crds = await readCrds(kube);
  const summary = {
    version: install.version,
    takenAt: clock.now().toISOString(),
    namespace,
    releaseName,
    values: install.values,
    crds: crds.map(({ metadata, spec }) => ({ metadata: { name: metadata.name }, spec })),
    awsFiles,
  };
  const types = ALL_KINDS.flatMap((kind) => storedType(crds, kind) ?? []);
  await writeBackup(store, { name: backupName(runId, hop), runId }, summary, streamObjects(kube, types, baseline));
}

async function* streamObjects(
  kube: KubeClient,
  types: ResourceType[],
  baseline: BaselineTaker | undefined,
): AsyncGenerator<JsonObject> {
  for (const type of types) {
    for await (const page of kube.pages(type, jsonObject, { labelSelector: NOT_A_PROBE })) {
      baseline?.add(type.kind, page);
      yield* page.map(withoutManagedFields);
    }
  }
}

function withoutManagedFields(object: JsonObject): JsonObject {
  return isObject(object.metadata) ? { ...object, metadata: { ...object.metadata, managedFields: undefined } } : object;
}
