// The steps that wait for another owner to move a chart. Each is one commit.
import { z } from 'zod';
import { backupName, readBackup } from '../../clients/backups.ts';
import { conversionServiceSchema } from '../../karpenter/crds.ts';
import { valuesForHop } from '../../karpenter/hop-values.ts';
import { ownerSchema, type Owner } from '../../karpenter/ownership.ts';
import { hasConversionWebhook } from '../../karpenter/releases.ts';
import { defineStep, type PlannedStep, type StepContext } from '../step.ts';
import { awaitCharts, type WantedCharts, type WantedController } from './await-charts.ts';
import { headingOfMove, type ChartMove } from './explanations.ts';

const handOff = z.object({ from: z.string(), version: z.string(), owner: ownerSchema });

const controllerArgs = handOff.extend({
  /** The chart version that the values are written for when the hop begins. */
  valuesVersion: z.string(),
  isTarget: z.boolean(),
  /** Names of variables that show that the translated values came with the new version. */
  variables: z.array(z.string()),
});
export type ControllerArgs = z.infer<typeof controllerArgs>;

/** Whom a step of a stored plan waits for, by chart. */
export function ownersOfStep({ kind, args }: PlannedStep): { controller?: Owner; crds?: Owner } {
  const { owner, crdOwner } = handOff.extend({ crdOwner: ownerSchema.optional() }).safeParse(args).data ?? {};
  if (kind === awaitCrds.kind) return { crds: owner };
  return kind === awaitController.kind || kind === awaitRelease.kind ? { controller: owner, crds: crdOwner } : {};
}

function moveOf(
  { from, version }: z.infer<typeof handOff>,
  part: ChartMove['part'],
  { spec }: StepContext,
): WantedCharts {
  return { from, version, heading: headingOfMove({ from, version, part, isHolding: spec.nodes.holdDisruption }) };
}

function wantedController(args: ControllerArgs, { store, spec, runId, hop }: StepContext): WantedController {
  const { owner, version, valuesVersion: from, isTarget, variables } = args;
  return {
    owner,
    variables,
    needsWebhook: hasConversionWebhook(version),
    async readValues(install) {
      // Once half of the change is live, the present values may have lost what the other half was to carry over.
      const before =
        install.valuesVersion === from ? install.values : (await readBackup(store, backupName(runId, hop))).values;
      const overrides = isTarget ? spec.karpenter.values : {};
      return { from, before, values: valuesForHop({ from, to: version, values: before, overrides }).values };
    },
  };
}

export const awaitController = defineStep({
  kind: 'AwaitController',
  deploys: true,
  skew: 'starts',
  reversible: false,
  args: controllerArgs,
  describe: ({ version }) =>
    `Publish the ${version} controller's chart version and values, and wait until its owner has applied them`,

  inspect: (args, context) =>
    awaitCharts(context, { ...moveOf(args, 'controller', context), controller: wantedController(args, context) }),
});

export const awaitCrds = defineStep({
  kind: 'AwaitCRDs',
  skew: 'starts',
  stage: 'CRDsApplied',
  reversible: false,
  args: handOff.extend({
    conversion: conversionServiceSchema.optional(),
    /** A later step of the hop adds the conversion. */
    isInterim: z.boolean(),
  }),
  describe: ({ version, conversion }) =>
    `Publish the change to the ${version} CRDs` +
    (conversion ? `, converting through ${conversion.namespace}/${conversion.name}:${conversion.port},` : '') +
    ' and wait until their owner has applied it',

  inspect: (crds, context) =>
    awaitCharts(context, { ...moveOf(crds, crds.isInterim ? 'crds-without-conversion' : 'crds', context), crds }),
});

/** For a hop whose CRDs and controller can share a commit. Such a release has no conversion. */
export const awaitRelease = defineStep({
  kind: 'AwaitRelease',
  deploys: true,
  skew: 'starts',
  stage: 'CRDsApplied',
  reversible: false,
  args: controllerArgs.extend({ crdOwner: ownerSchema }),
  describe: ({ version }) =>
    `Publish the ${version} CRDs and controller as one change, and wait until their owner has applied it`,

  inspect: (args, context) =>
    awaitCharts(context, {
      ...moveOf(args, 'crds-controller', context),
      crds: { owner: args.crdOwner, from: args.from, version: args.version, isInterim: false },
      controller: wantedController(args, context),
    }),
});
