import { z } from 'zod';
import { CRDS } from '../../clients/kube/resources.ts';
import { ownershipMarks } from '../../karpenter/helm-marks.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import { crdAnnotations, isPlainHelm, ownerSchema, typeOfOwner, type Owner } from '../../karpenter/ownership.ts';
import type { JsonObject } from '../../lib/json.ts';
import { readCrds, releaseOfCrd } from '../../observe/crds.ts';
import { defineStep, DONE, toDo, type StepContext } from '../step.ts';

/** Only marks that are absent: one that the owner sets is the owner's, whatever it says. */
async function missingMarks(owner: Owner, { kube, install }: StepContext): Promise<[string, JsonObject][]> {
  // Helm refuses to install the CRD chart over CRDs that do not already name its release.
  const usesHelm = typeOfOwner(owner).usesHelm && !isPlainHelm(owner);
  return (await readCrds(kube)).flatMap((crd): [string, JsonObject][] => {
    const absent = Object.entries(crdAnnotations()).filter(([key]) => !(key in crd.metadata.annotations));
    const marks =
      usesHelm && !releaseOfCrd(crd) ? ownershipMarks({ namespace: install.namespace, name: CRD_CHART }) : undefined;
    const annotations = { ...Object.fromEntries(absent), ...marks?.annotations };
    return Object.keys(annotations).length > 0 ? [[crd.metadata.name, { labels: marks?.labels, annotations }]] : [];
  });
}

export const protectCrds = defineStep({
  kind: 'ProtectCRDs',
  stage: 'CRDsApplied',
  reversible: true,
  args: z.object({ owner: ownerSchema }),
  describe: () => 'Annotate the CRDs, so that Helm, Argo CD and Flux will not prune them',

  async inspect({ owner }, context) {
    const missing = await missingMarks(owner, context);
    if (missing.length === 0) return DONE;
    return toDo(async () => {
      for (const [name, metadata] of missing) await context.kube.patch({ ...CRDS, name }, { metadata });
    });
  },
});
