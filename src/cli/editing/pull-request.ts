// Puts an edit on a branch of the remote, and opens or adopts its pull request.
import { Problem, Refusal } from '../../api/problem.ts';
import type { HostKind, PullRequest } from '../../clients/git-hosts/apis.ts';
import { GitHost } from '../../clients/git-hosts/client.ts';
import { Checkout } from '../../repository/checkout.ts';
import { editForHop, type HopRequest } from '../../repository/edit.ts';
import { filesInCommit, type Files } from '../../repository/files.ts';
import { Remote, type Tip } from '../../repository/remote.ts';
import { scan } from '../../repository/scan.ts';
import { printable, printLines, tell } from '../output.ts';
import { describeChange, describeHop, type Description } from './description.ts';
import { editFor, type Edited, type EditOptions, type Published } from './published.ts';
import { tellRest } from './result.ts';

export interface PullRequestFlags {
  repo: string;
  remote: string;
  base?: string;
  gitHost?: HostKind;
  apiUrl?: string;
}

export interface Outcome {
  /** What happened, as a sentence. */
  message: string;
  /** Of the pull request that is open. */
  url?: string;
  remaining: string[];
}

type Proposal = Edited & Description;

export class PullRequests {
  private readonly directory: string;
  private readonly remote: Remote;
  private readonly host: GitHost;
  private readonly base: string;

  /** Checks the remote, the host and the token at once, so that a fault does not show only at the first wait. */
  constructor({ repo, remote, base, gitHost, apiUrl }: PullRequestFlags) {
    this.directory = repo;
    this.remote = new Remote(repo, remote);
    this.host = new GitHost({ remoteUrl: this.remote.url, kind: gitHost, apiUrl, env: process.env });
    this.base = base ?? this.remote.defaultBranch();
  }

  proposeChange(published: Published, options: EditOptions): Promise<Outcome> {
    return this.propose(async (files) => {
      const edited = await editFor(files, published, options);
      return { ...edited, ...describeChange(published, edited) };
    });
  }

  /** The edit is made on the base branch as the remote has it now, whatever the checkout holds. */
  async propose(edit: (files: Files) => Promise<Proposal>): Promise<Outcome> {
    const { base } = this;
    const tip = this.remote.fetch(base);
    if (!tip) {
      const [cause, remedy] = ['The remote has no such branch', 'Name the branch to merge into with --base'];
      throw new Problem({ code: 'InputInvalid', object: `Branch ${base}`, cause, remedy });
    }
    const proposal = await edit(filesInCommit(this.directory, tip.commit));
    const { branch: head, title, body, files, remaining } = proposal;
    if (files.length === 0) {
      const message = remaining.length > 0 ? `Nothing in ${base} could be edited` : `${base} has this change already`;
      return { message: `${message}: ${title}`, remaining };
    }
    const found = await this.host.find({ head, base });
    if (found?.state === 'closed') throw closedRefusal(found);
    if (found?.state === 'merged') {
      const message = `${found.url} is merged. If its change was taken out again, \`edit\` without --pull-request makes it anew.`;
      return { message, remaining: [] };
    }
    const state = this.push(proposal, tip, found);
    const { url } = found ?? (await this.host.open({ head, base, title, body }));
    return { message: `${found ? state : 'Opened'}: ${title}`, url, remaining };
  }

  /** Returns what to say of a pull request that was open already. */
  private push({ branch, title, why, files }: Proposal, base: Tip, found: PullRequest | undefined): string {
    const { remote } = this;
    const tip = remote.fetch(branch);
    if (tip && tip.ownParent === undefined) {
      if (found) return 'Open already, and left alone because someone has committed to it';
      throw new Refusal(
        `The branch ${branch} has someone's commits, and no pull request into ${this.base}. Open one from it, or delete the branch and run the command again.`,
      );
    }
    // A push would dismiss approvals, so a base that has only moved on elsewhere is no reason for one.
    if (tip?.ownParent && remote.treeWith(tip.ownParent, files) === tip.tree) return 'Open already';
    // The host deletes the branch of a pull request that has just been merged.
    if (!tip && found) return 'Open already';
    remote.push(remote.commit(base.commit, files, `${title}\n\n${why}`), branch, tip?.commit);
    return 'Updated';
  }
}

function closedRefusal({ url }: PullRequest): Refusal {
  return new Refusal(
    `${url} has this change, and was closed. It is not opened again. Reopen it yourself, or run \`edit\` without --pull-request and commit the result.`,
  );
}

export function tellOutcome({ message, url, remaining }: Outcome): void {
  tell(message);
  if (url) printLines([printable(url)]);
  tellRest({ notes: [], remaining });
}

/** Exit 2 says that work is needed, and that no pull request holds any of it. */
export function finishWith(outcome: Outcome): void {
  tellOutcome(outcome);
  if (!outcome.url && outcome.remaining.length > 0) process.exitCode = 2;
}

export async function proposeHop(flags: PullRequestFlags, request: HopRequest): Promise<void> {
  const outcome = await new PullRequests(flags).propose(async (files) => {
    const checkout = new Checkout(files);
    const result = await editForHop(await scan(checkout), request);
    return { ...result, ...describeHop(result, request.to), files: checkout.changes() };
  });
  finishWith(outcome);
}
