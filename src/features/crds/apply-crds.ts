import { z } from 'zod';
import { backupName, readBackup } from '../../clients/backups.ts';
import { listRevisions } from '../../clients/helm/releases.ts';
import {
  conversionServiceOf,
  conversionServiceSchema,
  withConversion,
  type ConversionService,
} from '../../karpenter/crds.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import { renderCrds } from '../../observe/sources.ts';
import { requirePlannedChart } from '../controller/release.ts';
import { defineStep, DONE, type StepContext } from '../step.ts';
import { readBaseline } from '../verify/baseline.ts';
import { areCrdsLive, inspectCrdSet, type CrdSet } from './crd-release.ts';

// The steps that change the controller and its CRDs.

const releaseRef = z.object({ namespace: z.string(), name: z.string() });

export interface CrdRequest extends Omit<CrdSet, 'crds'> {
  digest: string;
  conversion?: ConversionService;
}

async function wantedCrds({ version, digest, release, conversion }: CrdRequest, context: StepContext): Promise<CrdSet> {
  const rendered = await renderCrds(context, version, await context.kube.serverVersion());
  requirePlannedChart(context, `${CRD_CHART} ${version}`, digest, rendered.digest);
  const crds = rendered.crds.map(({ metadata, spec }) => ({ metadata, spec: withConversion(spec, conversion) }));
  return { version, release, crds };
}

export const applyCrds = defineStep({
  kind: 'ApplyCRDs',
  skew: 'starts',
  stage: 'CRDsApplied',
  reversible: true,
  args: z.object({
    version: z.string(),
    digest: z.string(),
    release: releaseRef,
    conversion: conversionServiceSchema.optional(),
  }),
  describe: ({ version, release, conversion }) =>
    `Apply the ${version} CRDs as the Helm release ${release.namespace}/${release.name}` +
    (conversion ? `, converting through ${conversion.namespace}/${conversion.name}:${conversion.port}` : ''),

  inspect: async (args, context) => inspectCrdSet(context, await wantedCrds(args, context)),
});

async function backedUpCrds(args: Omit<CrdSet, 'crds'>, { store, runId, hop }: StepContext): Promise<CrdSet> {
  const backup = await readBackup(store, backupName(runId, hop));
  // The CA bundle of that time may be stale, and Karpenter writes the present one.
  const crds = backup.crds.map(({ metadata, spec }) => {
    const service = conversionServiceOf(spec);
    return { metadata, spec: service ? withConversion(spec, service) : spec };
  });
  return { ...args, crds };
}

export const restoreCrds = defineStep({
  kind: 'RestoreCRDs',
  stage: 'CRDsApplied',
  reversible: true,
  args: z.object({ version: z.string(), release: releaseRef }),
  describe: ({ version }) => `Put back the CRDs that ${version} had`,

  async inspect(args, context) {
    // The hop changes nothing before its backup is whole.
    if (readBaseline(context.notes)?.hop !== context.hop) return DONE;
    const set = await backedUpCrds(args, context);
    const [newest] = await listRevisions(context.kube, args.release);
    const isUntouched = newest?.mark?.runId !== context.runId && (await areCrdsLive(context.kube, set));
    return isUntouched ? DONE : inspectCrdSet(context, set);
  },
});
