import { nameOf } from '../../karpenter/conversion/names.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import type { ChangeEdits } from '../../karpenter/owners/edits.ts';
import { formatOwner } from '../../karpenter/ownership.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import type { PendingChange } from '../step.ts';

/** Every file but the instructions is made from the edits, so the two cannot differ. */
export function pendingChangeOf(edits: ChangeEdits, summary: string, notes: string[]): PendingChange {
  const { owners, charts = [], patches = [], newSource = [], objects } = edits;
  const list = notes.map((note) => `- ${note}\n`).join('');
  const files: Record<string, string> = {
    'README.txt': `${summary}\n\n${list}\nThe run goes on by itself once this is live. Commit nothing beyond it.\n`,
  };
  for (const { kind, name, namespace, operations } of patches) {
    const header = `# A JSON patch (RFC 6902) to ${kind} ${namespace}/${name}. Make these edits where it is declared.\n`;
    files[`${kind.toLowerCase()}-${name}.patch.yaml`] = header + toYaml(operations);
  }
  const main = newSource.at(-1);
  if (main) files[`${String(main.kind).toLowerCase()}-${nameOf(main)}.yaml`] = toYaml(...newSource);
  for (const chart of charts)
    files[chart.name === CRD_CHART ? 'crd-values.yaml' : 'values.yaml'] = toYaml(chart.values);
  if (objects) files['pools.yaml'] = toYaml(...objects);
  return { owner: [...new Set(owners.map(formatOwner))].join(', '), summary, files, edits };
}
