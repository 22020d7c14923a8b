// `edit` for the changes of a run: once, or for each until the run ends.
import type { Command } from 'commander';
import { isTransient, messageOf } from '../../api/problem.ts';
import type { KarpenterUpgrade } from '../../api/resource.ts';
import type { Clients } from '../../clients/index.ts';
import { millisecondsOf } from '../../lib/units.ts';
import { filesInDirectory } from '../../repository/files.ts';
import { reachCluster } from '../cluster-options.ts';
import { tell } from '../output.ts';
import { findUpgrade, type LiveUpgrade } from '../upgrade/find.ts';
import { warner, watchUpgrade } from '../upgrade/follow.ts';
import { awaitsApproval, exitCodeOf, isAtRest, isFresh, phaseOf } from '../upgrade/progress.ts';
import { cannotEdit, editFor, nothingPublished, readPublished, type EditOptions } from './published.ts';
import { finishWith, PullRequests, tellOutcome, type Outcome, type PullRequestFlags } from './pull-request.ts';
import { tellRest, writeOrPrint } from './result.ts';

export interface ClusterEditOptions extends PullRequestFlags {
  name: string | undefined;
  diff?: boolean;
  pullRequest?: boolean;
  follow?: boolean;
  timeout?: string;
  edit: EditOptions;
}

/** How often a pull request is looked at again, in case it was closed or its files have changed in the base. */
const RECHECK_MS = 120_000;
const RETRY_MS = 15_000;

export async function editFromCluster(command: Command, options: ClusterEditOptions): Promise<void> {
  const pulls = options.pullRequest ? new PullRequests(options) : undefined;
  const clients = await reachCluster(command);
  const { upgrade } = await findUpgrade(clients.kube, options.name);
  if (pulls && options.follow) return new Follower(clients, pulls, options).follow(upgrade);
  const published = await readPublished(clients.kube, upgrade);
  if (!published) return tell(nothingPublished(upgrade));
  if (pulls) return finishWith(await pulls.proposeChange(published, options.edit));
  const edited = await editFor(filesInDirectory(options.repo), published, options.edit);
  await writeOrPrint(edited.files, options);
  tell(`For ${published.change.owner}: ${published.change.summary}`);
  if (edited.files.length + edited.remaining.length === 0) tell('The checkout has this change already.');
  tellRest(edited);
}

/** Undefined while the run waits for no change. */
function awaitedChangeOf(upgrade: KarpenterUpgrade): string | undefined {
  const { runId, pendingChange } = upgrade.status;
  return isFresh(upgrade) && pendingChange ? `${runId} ${pendingChange.id ?? pendingChange.summary}` : undefined;
}

class Follower {
  private readonly clients: Clients;
  private readonly pulls: PullRequests;
  private readonly options: ClusterEditOptions;
  private readonly warn = warner();
  private readonly told = new Set<string>();
  private handled: { change: string | undefined; until: number } = { change: undefined, until: 0 };
  /** Until the remote has taken one change, a failure is more likely a wrong setting than an outage. */
  private hasWorked = false;

  constructor(clients: Clients, pulls: PullRequests, options: ClusterEditOptions) {
    this.clients = clients;
    this.pulls = pulls;
    this.options = options;
  }

  async follow(first: LiveUpgrade): Promise<void> {
    const deadline = this.now() + (this.options.timeout ? millisecondsOf(this.options.timeout) : Infinity);
    let upgrade = await this.nextTask(first, deadline);
    for (; !isAtRest(upgrade); upgrade = await this.nextTask(upgrade, deadline)) {
      this.handled = { change: awaitedChangeOf(upgrade), until: this.now() + (await this.attempt(upgrade)) };
    }
    const { message = '', followUp } = upgrade.status;
    // After a success, the later lines ask for what is done here next.
    tell(`${phaseOf(upgrade)}: ${phaseOf(upgrade) === 'Succeeded' ? message.split('\n')[0] : message}`);
    process.exitCode = exitCodeOf(upgrade);
    // Whether to go back or to try again is for a person to decide.
    if (followUp?.purpose === 'WayBack') tell('`edit --pull-request` without --follow proposes the way back.');
    else if (phaseOf(upgrade) === 'Succeeded') await this.propose(upgrade);
  }

  private nextTask(upgrade: LiveUpgrade, deadline: number): Promise<LiveUpgrade> {
    const isDue = (change: string | undefined): boolean =>
      change !== undefined && (change !== this.handled.change || this.now() >= this.handled.until);
    return watchUpgrade(this.clients, upgrade, {
      isOver: (now) => isAtRest(now) || isDue(awaitedChangeOf(now)),
      timeout: Number.isFinite(deadline) ? `${Math.max(0, Math.ceil((deadline - this.now()) / 1000))}s` : undefined,
      show: (now, notice) => this.show(now, notice),
    });
  }

  /** Only what a person may have to act on. `status --watch` shows the rest. */
  private show(upgrade: KarpenterUpgrade, notice: string | undefined): void {
    const { pendingChange, message } = upgrade.status;
    if (notice) this.warn(notice);
    const needsPerson =
      awaitsApproval(upgrade) || phaseOf(upgrade) === 'Suspended' || pendingChange?.state === 'Failed';
    if (needsPerson && message && this.isNew(message)) tell(`${phaseOf(upgrade)}: ${message}`);
  }

  /** Returns when to look at the same change again. */
  private async attempt(upgrade: KarpenterUpgrade): Promise<number> {
    try {
      await this.propose(upgrade);
      return RECHECK_MS;
    } catch (error) {
      // The operator deletes a change as soon as it is live.
      const { upgrade: latest } = await findUpgrade(this.clients.kube, upgrade.metadata.name).catch(() => ({
        upgrade,
      }));
      if (awaitedChangeOf(latest) !== awaitedChangeOf(upgrade)) return RETRY_MS;
      if (!this.hasWorked || !isTransient(error)) throw error;
      this.warn(`Trying again after this: ${messageOf(error)}`);
      return RETRY_MS;
    }
  }

  private async propose(upgrade: KarpenterUpgrade): Promise<void> {
    const published = await readPublished(this.clients.kube, upgrade);
    if (!published) return;
    const outcome: Outcome = published.change.edits
      ? await this.pulls.proposeChange(published, this.options.edit)
      : { message: cannotEdit(published.change), remaining: [] };
    this.hasWorked ||= outcome.url !== undefined;
    // That a pull request is merged, or is still open, is no news.
    const { explanation, summary } = published.change;
    const isFirst = this.isNew(explanation?.title ?? summary);
    const news = outcome.url ?? outcome.remaining.join();
    if (news ? this.isNew(news) : isFirst) tellOutcome(outcome);
  }

  private isNew(text: string): boolean {
    return !this.told.has(text) && Boolean(this.told.add(text));
  }

  private now(): number {
    return this.clients.clock.now().getTime();
  }
}
