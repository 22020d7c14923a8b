import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { backupName, readBackup } from '../../clients/backups.ts';
import { listRevisions } from '../../clients/helm/releases.ts';
import { conversionServiceOf, conversionServiceSchema, withConversion } from '../../karpenter/crds.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import { renderCrds } from '../../observe/sources.ts';
import { requirePlannedChart } from '../controller/release.ts';
import { requireNoOtherRelease, RIVAL_WRITER } from '../controller/verify-rollout.ts';
import { defineStep, DONE, type Inspection, type StepContext } from '../step.ts';
import { readBaseline } from '../verify/baseline.ts';
import { areCrdsLive, inspectCrdSet, type CrdSet } from './crd-release.ts';

const releaseRef = z.object({ namespace: z.string(), name: z.string() });

const crdRequestSchema = z.object({
  version: z.string(),
  digest: z.string(),
  release: releaseRef,
  conversion: conversionServiceSchema.optional(),
});
type CrdRequest = z.infer<typeof crdRequestSchema>;

async function inspectChange(context: StepContext, set: CrdSet): Promise<Inspection> {
  const inspection = await inspectCrdSet(context, set);
  if (inspection.state === 'ToDo') await requireNoOtherRelease(context);
  return inspection;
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
  args: crdRequestSchema,
  describe: ({ version, release, conversion }) =>
    `Apply the ${version} CRDs as the Helm release ${release.namespace}/${release.name}` +
    (conversion ? `, converting through ${conversion.namespace}/${conversion.name}:${conversion.port}` : ''),

  inspect: async (args, context) => inspectChange(context, await wantedCrds(args, context)),
});

/** The probe and the soak take long enough for someone's pipeline to deploy another CRD chart. */
export const verifyCrds = defineStep({
  kind: 'VerifyCRDs',
  reversible: true,
  args: crdRequestSchema,
  describe: ({ version }) => `Check that the CRDs are still those of ${version}`,

  async inspect(args, context) {
    const set = await wantedCrds(args, context);
    if (await areCrdsLive(context.kube, set)) return DONE;
    if (context.attempt > 0) return inspectCrdSet(context, set);
    throw new Problem({
      code: RIVAL_WRITER,
      object: "Karpenter's CRDs",
      cause: `Something else changed them during the hop, so they no longer match the ${args.version} controller`,
      remedy: `Stop whatever else manages them, such as a pipeline that deploys the ${CRD_CHART} chart. Then retry, which applies them again`,
    });
  },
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
    return isUntouched ? DONE : inspectChange(context, set);
  },
});
