import { nameOf } from '../../karpenter/conversion/names.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import type { ChangeEdits } from '../../karpenter/owners/edits.ts';
import type { OwnerSync } from '../../karpenter/owners/owner.ts';
import { formatOwner, type Owner } from '../../karpenter/ownership.ts';
import { mergePatchBetween } from '../../lib/json.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import type { PendingChange, Waiting } from '../step.ts';

/** What is said of a change, beside the change itself. */
export type Heading = Pick<PendingChange, 'id' | 'purpose' | 'summary' | 'explanation'>;

/** Every file but the instructions is made from the edits, so the two cannot differ. */
export function pendingChangeOf(edits: ChangeEdits, heading: Heading, notes: string[]): PendingChange {
  const { owners, charts = [], patches = [], newSource = [], objects } = edits;
  const list = [...new Set(notes)].map((note) => `- ${note}\n`).join('');
  const end = heading.purpose
    ? heading.explanation?.next
    : 'The run goes on by itself once this is live. Commit nothing beyond it.';
  const files: Record<string, string> = { 'README.txt': `${heading.summary}\n\n${list}\n${end}\n` };
  for (const { kind, name, namespace, operations } of patches) {
    const header = `# A JSON patch (RFC 6902) to ${kind} ${namespace}/${name}. Make these edits where it is declared.\n`;
    files[`${kind.toLowerCase()}-${name}.patch.yaml`] = header + toYaml(operations);
  }
  const main = newSource.at(-1);
  if (main) files[`${String(main.kind).toLowerCase()}-${nameOf(main)}.yaml`] = toYaml(...newSource);
  for (const chart of charts) files[valuesFileOf(chart.name)] = toYaml(chart.values);
  if (objects) files['pools.yaml'] = toYaml(...objects);
  Object.assign(files, classFilesOf(edits));
  return { owner: namesOf(owners), ...heading, files, edits };
}

export function classFileOf(name: string): string {
  return `ec2nodeclass-${name.slice(0, 200)}.patch.yaml`;
}

export function classFilesOf({ classes = [] }: ChangeEdits): Record<string, string> {
  const entries = classes.map(({ name, before, after }): [string, string] => {
    const header = `# A merge patch (RFC 7386) to EC2NodeClass ${name}, in which null removes a field. Make these edits where it is declared.\n`;
    return [classFileOf(name), header + toYaml({ spec: mergePatchBetween(before, after) })];
  });
  return Object.fromEntries(entries);
}

export function valuesFileOf(chart: string): string {
  return chart === CRD_CHART ? 'crd-values.yaml' : 'values.yaml';
}

/** `message` says what is waited for. A failure goes before it, since that is what a person must act on. */
export function waitingFor(pendingChange: PendingChange, message: string, sync: OwnerSync | undefined): Waiting {
  const words = sync?.message ? ` ${sync.message.replace(/\.?$/, '.')}` : '';
  const sentences = {
    NotCommitted: `${message} The change has not reached it yet.${words}`,
    Applying: `${message} It is applying the change.${words}`,
    Failed: `The change has failed to apply.${words}\n${message}`,
  };
  return { state: 'Waiting', message: sync ? sentences[sync.state] : message, pendingChange, sync };
}

/** Argo CD's marks leave out its own namespace, so one Application can be known both with that and without. */
export function namesOf(owners: Owner[]): string {
  const inFull = (owner: Owner): Owner =>
    owner.namespace
      ? owner
      : (owners.find(({ kind, name, namespace }) => namespace && kind === owner.kind && name === owner.name) ?? owner);
  return [...new Set(owners.map(inFull).map(formatOwner))].join(', ');
}
