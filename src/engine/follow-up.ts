// What a run that has ended leaves for another owner. It is worked out afresh each time, until the owner has applied it.
import { isTransient, messageOf } from '../api/problem.ts';
import { readInstall } from '../features/controller/release.ts';
import { readCatchUp, readTidyUp, type FollowUp } from '../features/handoff/follow-ups.ts';
import { readWayBack } from '../features/handoff/way-back.ts';
import { ownedElsewhere } from '../features/handoff/checks/owners.ts';
import { withClassCatchUp } from '../features/images/class-handoff.ts';
import type { PendingChange } from '../features/step.ts';
import { stepContextOf, type Pass } from './pass.ts';
import { changeSecretRefOf, publishChange, withdrawChange } from './pending-change.ts';
import { stepsOfOpenHop } from './record.ts';
import { RECHECK_MS, type Report } from './report.ts';
import type { Run } from './store.ts';

const LOOK_AGAIN_MS = 30_000;
/** How long a change stays published whose arrival the cluster would never show. */
const UNSEEN_FOR_MS = 7 * 24 * 3_600_000;

const SENTENCES: Record<NonNullable<PendingChange['purpose']>, (owner: string) => string> = {
  TidyUp: (owner) => `A last commit can remove from ${owner} what only the upgrade needed.`,
  CatchUp: (owner) => `One commit is owed to ${owner}, whose next run would otherwise put the old version back.`,
  WayBack: (owner) => `To go back instead, commit the way back that is published for ${owner}.`,
};

export async function withFollowUp(pass: Pass, run: Run, report: Report): Promise<Report> {
  let change: PendingChange | undefined;
  try {
    change = await readFollowUp(pass, run);
  } catch (error) {
    // A success is told together with what is owed. A failure is told at once, whatever else is broken.
    if (pass.clients.signal.aborted || (isTransient(error) && run.record.outcome === 'Succeeded')) throw error;
    pass.log.warn(`Could not work out whether a change is left for another owner: ${messageOf(error)}`);
    return { ...report, againInMs: RECHECK_MS };
  }
  if (!change?.purpose || !report.progress) {
    await withdrawFollowUp(pass, run);
    return report;
  }
  const { purpose, id, owner, summary } = change;
  await publishChange(pass, run, change, { hasFollowUp: true });
  const followUp = { purpose, id, owner, summary, secretRef: changeSecretRefOf(pass, run.record) };
  const message = `${report.summary.message}\n${SENTENCES[purpose](owner)} To make it: karpenter-upgrade edit`;
  return {
    summary: { ...report.summary, message },
    progress: { ...report.progress, followUp },
    againInMs: LOOK_AGAIN_MS,
  };
}

export async function withdrawFollowUp(pass: Pass, run: Run): Promise<void> {
  if (!run.record.hasFollowUp) return;
  await withdrawChange(pass, run.record);
  await run.save();
}

async function readFollowUp(pass: Pass, run: Run): Promise<PendingChange | undefined> {
  const { outcome, openHop, history } = run.record;
  if (outcome === 'Failed' && openHop)
    return readWayBack(stepContextOf(pass, run, openHop.version), stepsOfOpenHop(run.record));
  const ofCharts = outcome === 'Succeeded' ? await readAfterSuccess(pass, run) : undefined;
  // A class that an earlier hop has changed stays changed when a later hop is rolled back.
  const found = await withClassCatchUp(stepContextOf(pass, run, run.record.currentVersion), ofCharts);
  const ageMs = pass.clients.clock.now().getTime() - Date.parse(history[0]?.finishedAt ?? '');
  return found && (found.isObservable || ageMs < UNSEEN_FOR_MS) ? found.change : undefined;
}

async function readAfterSuccess(pass: Pass, run: Run): Promise<FollowUp | undefined> {
  const { record } = run;
  const isInPlace = pass.upgrade.spec.karpenter.managedBy === 'Operator';
  if (!isInPlace && !record.findings.some(({ code }) => code === ownedElsewhere.code)) return undefined;
  const install = await readInstall(stepContextOf(pass, run, record.currentVersion));
  if (install.version !== record.currentVersion) return undefined;
  return (isInPlace ? readCatchUp : readTidyUp)(pass.clients, record, install);
}
