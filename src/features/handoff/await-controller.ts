import { z } from 'zod';
import { backupName, readBackup } from '../../clients/backups.ts';
import { valuesForHop } from '../../karpenter/hop-values.ts';
import { hasConversionWebhook } from '../../karpenter/releases.ts';
import { controllerContainerOf, declaredImageOf, envOf, type Deployment } from '../../observe/controller.ts';
import { readController, readInstall } from '../controller/release.ts';
import { defineStep, DONE, type Notes } from '../step.ts';
import { declaredVersionOf } from '../verify/baseline.ts';
import { controllerChange } from './controller-change.ts';
import { handOff, inspectStray } from './off-route-version.ts';

/** What the Deployment still lacks; undefined once the change is live. */
function lagOf(deployment: Deployment, version: string, variables: string[], notes: Notes): string | undefined {
  const image = declaredImageOf(deployment);
  if (declaredVersionOf(deployment, notes) !== version) return `its image is ${image.split('@')[0]}`;
  const { spec } = deployment.spec.template;
  const names = controllerContainerOf(spec)?.env.map(({ name }) => name) ?? [];
  const missing = variables.filter((name) => !names.includes(name));
  if (missing.length > 0) return `it has the new image, but not the new values: ${missing.join(', ')} is not set`;
  const isWebhookOff = hasConversionWebhook(version) && envOf(spec).DISABLE_WEBHOOK === 'true';
  return isWebhookOff ? 'it has the new image, but its webhook is off' : undefined;
}

export const awaitController = defineStep({
  kind: 'AwaitController',
  deploys: true,
  skew: 'starts',
  reversible: false,
  args: handOff.extend({
    /** The chart version that the values are written for when the hop begins. */
    valuesVersion: z.string(),
    isTarget: z.boolean(),
    /** Names of variables that show that the translated values came with the new version. */
    variables: z.array(z.string()),
  }),
  describe: ({ version }) =>
    `Publish the ${version} controller's chart version and values, and wait until its owner has applied them`,

  async inspect(args, context) {
    const { version, owner, valuesVersion, isTarget, variables } = args;
    const { store, spec, runId, hop } = context;
    const deployment = await readController(context);
    const lag = lagOf(deployment, version, variables, context.notes);
    if (!lag) return DONE;
    const stray = await inspectStray(context, deployment, args);
    if (stray) return stray;

    const install = await readInstall(context);
    // Once half of the change is live, the present values may have lost what the other half was to carry over.
    const before =
      install.valuesVersion === valuesVersion
        ? install.values
        : (await readBackup(store, backupName(runId, hop))).values;
    const overrides = isTarget ? spec.karpenter.values : {};
    const { values } = valuesForHop({ from: valuesVersion, to: version, values: before, overrides });
    const pendingChange = controllerChange({ owner, install, version, before, values });
    const message = `Waiting for ${pendingChange.owner} to deploy Karpenter ${version}: ${lag}.`;
    return { state: 'Waiting', message, pendingChange };
  },
});
