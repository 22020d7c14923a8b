import { z } from 'zod';
import { backupName, writeBackup } from '../../clients/backups.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import type { ResourceType } from '../../clients/kube/resources.ts';
import { jsonObject } from '../../clients/kube/schemas.ts';
import { ALL_KINDS, MACHINE, NODE_CLAIM, NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { isObject, type JsonObject } from '../../lib/json.ts';
import { declaredImageOf } from '../../observe/controller.ts';
import { readCrds, storedType } from '../../observe/crds.ts';
import type { Install } from '../../observe/install.ts';
import { claimSchema, configObjectSchema, NOT_A_PROBE, type Claim, type ConfigObject } from '../../observe/objects.ts';
import { unreadyObjects } from '../../observe/readiness.ts';
import { readInstall } from '../controller/release.ts';
import { acceptedDriftIn } from '../nodes/drift.ts';
import { listHeldNodes } from '../nodes/hold-nodes.ts';
import { defineStep, DONE, toDo, type StepContext } from '../step.ts';
import { readBaseline, writeBaseline, type Baseline } from '../verify/baseline.ts';

/** What the baseline needs, picked up while the objects stream into the backup. */
interface Seen {
  configs: ConfigObject[];
  troubledClaims: Claim[];
}

export const backUp = defineStep({
  kind: 'BackUp',
  reversible: true,
  args: z.object({ version: z.string(), awsFiles: z.record(z.string(), z.string()) }),
  describe: ({ version }) =>
    `Back up ${version}: pools, classes, claims, CRDs, values, policies and the stack's template`,

  inspect: ({ awsFiles }, context) =>
    readBaseline(context.notes)?.hop === context.hop ? DONE : toDo(() => takeBackup(context, awsFiles)),
});

async function takeBackup(context: StepContext, awsFiles: Record<string, string>): Promise<void> {
  const { kube, store, runId, hop, clock } = context;
  const { namespace, releaseName } = context.install;
  const [install, crds] = await Promise.all([readInstall(context), readCrds(kube)]);
  const summary = {
    version: install.version,
    takenAt: clock.now().toISOString(),
    namespace,
    releaseName,
    values: install.values,
    crds: crds.map(({ metadata, spec }) => ({ metadata: { name: metadata.name }, spec })),
    awsFiles,
  };
  const seen: Seen = { configs: [], troubledClaims: [] };
  const types = ALL_KINDS.flatMap((kind) => storedType(crds, kind) ?? []);
  await writeBackup(store, { name: backupName(runId, hop), runId }, summary, streamObjects(kube, types, seen));
  await writeBaseline(context.notes, await baselineOf(context, install, seen));
}

async function* streamObjects(kube: KubeClient, types: ResourceType[], seen: Seen): AsyncGenerator<JsonObject> {
  for (const type of types) {
    for await (const page of kube.pages(type, jsonObject, { labelSelector: NOT_A_PROBE })) {
      if ([NODE_POOL.kind, NODE_CLASS.kind].includes(type.kind))
        seen.configs.push(...page.map((object) => configObjectSchema.parse(object)));
      if ([NODE_CLAIM.kind, MACHINE.kind].includes(type.kind)) {
        const claims = page.map((object) => claimSchema.parse(object));
        seen.troubledClaims.push(...claims.filter(({ drift, launchFailure }) => drift ?? launchFailure));
      }
      yield* page.map(withoutManagedFields);
    }
  }
}

function withoutManagedFields(object: JsonObject): JsonObject {
  return isObject(object.metadata) ? { ...object, metadata: { ...object.metadata, managedFields: undefined } } : object;
}

async function baselineOf(context: StepContext, install: Install, seen: Seen): Promise<Baseline> {
  const { kube, hop, notes } = context;
  const drifted = seen.troubledClaims.filter(({ drift }) => drift);
  const held = new Set(drifted.length > 0 ? await listHeldNodes(kube) : []);
  const earlier = new Set(readBaseline(notes)?.driftedUnheld);
  return {
    hop,
    version: install.version,
    image: declaredImageOf(install.deployment),
    imageVersion: install.declaredVersion,
    availableReplicas: install.deployment.status.availableReplicas,
    unready: [...unreadyObjects(seen.configs, false).keys()],
    drifted: drifted.map(({ name }) => name),
    driftedUnheld: drifted
      .filter(({ name, nodeName }) => earlier.has(name) || !held.has(nodeName ?? ''))
      .map(({ name }) => name),
    driftAccepted: drifted.filter(acceptedDriftIn(context, readBaseline(notes)?.hop || hop)).map(({ name }) => name),
    unlaunched: seen.troubledClaims.filter(({ launchFailure }) => launchFailure).map(({ name }) => name),
  };
}
