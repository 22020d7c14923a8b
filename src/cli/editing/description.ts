// The names and the text of a pull request. No Helm value from the cluster is in any of them.
import { createHash } from 'node:crypto';
import { chartVersionOf } from '../../karpenter/releases.ts';
import type { EditResult } from '../../repository/edit.ts';
import type { RunEdit } from '../../repository/run/edit.ts';
import { formatInstall } from '../../repository/scan.ts';
import { printable } from '../output.ts';
import { escaped } from '../view/facts.ts';
import type { Published } from './published.ts';

export interface Description {
  branch: string;
  title: string;
  /** The body of the commit's message. */
  why: string;
  /** Markdown. */
  body: string;
}

// These keep the text within GitHub's limit of 65,536 characters.
const MAX_ITEMS = 15;
const MAX_ITEM_LENGTH = 800;

/** A run's id is its cluster's alone. After a retry the same change may be needed again, and gets a new branch. */
export function describeChange({ upgrade, change, clusterName }: Published, edit: RunEdit): Description {
  const { runId = '', lastHandledRetry, fromVersion, targetVersion } = upgrade.status;
  const { title = change.summary, why = change.summary } = change.explanation ?? {};
  const parts = [runId, change.id ?? hashOf(change.summary), lastHandledRetry && hashOf(lastHandledRetry)];
  const where = clusterName ? ` in the cluster ${clusterName}` : '';
  const whole = isOfImagesAlone(change)
    ? 'a change of node images'
    : `the upgrade of Karpenter from ${fromVersion} to ${targetVersion}`;
  const lead = `This is part of ${whole}${where}. It is for ${change.owner}.`;
  return {
    branch: branchOf(parts),
    title: oneLine(clusterName ? `${clusterName}: ${title}` : title),
    why,
    body: bodyOf(lead, { Why: why, ...sectionsOf(change) }, edit),
  };
}

function isOfImagesAlone({ edits }: Published['change']): boolean {
  return edits?.classes !== undefined && !edits.charts;
}

function sectionsOf({ explanation }: Published['change']): Record<string, string> {
  if (!explanation) return {};
  const { safety, irreversible = 'Nothing. All of this change can be undone.', next } = explanation;
  return { 'What is safe': safety, 'What cannot be undone': irreversible, 'What comes next': next };
}

export function describeHop({ installs, from, ...edit }: EditResult, to: string): Description {
  const pins = installs.map(({ file, title, environment }) => [file, title, environment]);
  const why = `This moves ${installs.map(formatInstall).join(' and ')} from ${from} to ${to}.`;
  const safety = `No cluster was read. Run \`karpenter-upgrade plan --to ${to}\` against it, to see what is safe and what cannot be undone.`;
  return {
    branch: branchOf([hashOf(JSON.stringify(pins)), chartVersionOf(to)]),
    title: `Upgrade Karpenter from ${from} to ${to}`,
    why,
    body: bodyOf(why, { 'What is safe': safety }, edit),
  };
}

function bodyOf(lead: string, sections: Record<string, string>, { notes, remaining }: RunEdit): string {
  const section = (heading: string, text: string): string[] => (text ? [`### ${heading}`, text] : []);
  return [
    asText(lead),
    ...section('Do this before you merge', listOf(remaining, '- [ ] ')),
    ...Object.entries(sections).flatMap(([heading, text]) => section(heading, asText(text))),
    ...section('Notes on the edit', listOf(notes, '- ')),
    '---',
    'Opened by `karpenter-upgrade edit`. It leaves the branch alone once you commit to it, and never reopens this.',
  ].join('\n\n');
}

function listOf(items: string[], marker: string): string {
  const shown = items.slice(0, MAX_ITEMS).map((item) => item.slice(0, MAX_ITEM_LENGTH));
  const isCut = items.some((item, index) => item !== shown[index]);
  const all = isCut ? [...shown, 'There is more. `karpenter-upgrade edit --diff` prints all of it.'] : shown;
  return all.map((item) => marker + asText(item)).join('\n');
}

/** It stays on one line, since GitLab carries out a line that starts with a slash as a command. */
function asText(text: string): string {
  return escaped(printable(text)).replace(/^\//, '\\/');
}

function oneLine(text: string): string {
  return printable(text).replace(/\s+/g, ' ').slice(0, 200);
}

function branchOf(parts: (string | undefined)[]): string {
  return `karpenter-upgrade/${parts
    .filter(Boolean)
    .join('-')
    .replace(/[^\w.-]|\.{2,}/g, '-')}`;
}

function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 8);
}
