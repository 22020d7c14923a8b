import { z } from 'zod';
import { listRevisions, liveRevision } from '../../clients/helm/releases.ts';
import { ownershipMarks } from '../../karpenter/helm-marks.ts';
import { CONTROLLER_CHART } from '../../karpenter/names.ts';
import { ADOPTION, needsAdoption, observeAdoption } from '../../observe/adoption.ts';
import { defineStep, DONE, toDo } from '../step.ts';
import { unadoptableFinding } from './checks/adoption.ts';
import { controllerRelease, readInstall, requirePlannedChart } from './release.ts';

// The steps for an install that is not a plain Helm release. No description names an owner: the CRDs' may change in
// the first hop, and the later hops must still read as the dry run had them.

/** Nothing undoes this, not even a failure: uninstalling the release would delete the live controller. */
export const adoptInstall = defineStep({
  kind: 'AdoptInstall',
  reversible: true,
  args: z.object({ version: z.string(), digest: z.string() }),
  describe: ({ version }) => `Make the running ${version} install a Helm release, with values read from its objects`,

  async inspect({ version, digest }, context) {
    const { kube, helm, runId, hop } = context;
    const release = controllerRelease(context);
    if (!needsAdoption(liveRevision(await listRevisions(kube, release)))) return DONE;
    const install = await readInstall(context);
    const { conflicts, chart, present } = await observeAdoption(context, install, await kube.serverVersion());
    if (conflicts.length > 0) return { state: 'Blocked', finding: unadoptableFinding(context.install, conflicts, hop) };
    return toDo(async () => {
      requirePlannedChart(context, `${CONTROLLER_CHART} ${version}`, digest, chart.digest);
      for (const ref of present) await kube.patch(ref, { metadata: ownershipMarks(release) });
      await helm.deploy({ release, chartPath: chart.path, values: install.values, mark: { runId, purpose: ADOPTION } });
    });
  },
});
