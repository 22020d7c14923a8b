// Writes every file that is derived from the source. With --check, it only names those that are out of date.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { argocdPatch } from './generate/argocd.ts';
import { findingsReference } from './generate/findings-reference.ts';
import { crdManifest, operatorManifests } from './generate/manifests.ts';
import { renovatePreset } from './generate/renovate.ts';
import { resourceReference } from './generate/resource-reference.ts';

const root = join(import.meta.dirname, '..');
const CHART = 'charts/karpenter-upgrade';

function emit(path: string, source: string, body: string): void {
  const notice = `Generated from ${source} by \`npm run generate\`. Do not edit.`;
  const header = path.endsWith('.md') ? `<!-- ${notice} -->\n\n` : `# ${notice}\n`;
  const content = path.endsWith('.json') ? body : header + body;
  const file = join(root, path);
  if (existsSync(file) && readFileSync(file, 'utf8') === content) return;
  if (process.argv.includes('--check')) {
    process.stderr.write(`${path} is out of date. Run npm run generate.\n`);
    process.exitCode = 1;
    return;
  }
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  process.stderr.write(`Wrote ${path}\n`);
}

emit('crds/karpenterupgrades.yaml', 'src/api', crdManifest());
emit(`${CHART}/files/crd.yaml`, 'src/api', crdManifest());
for (const [name, body] of Object.entries(await operatorManifests(join(root, CHART)))) {
  emit(`deploy/${name}`, CHART, body);
}
emit('deploy/argocd/argocd-cm-patch.yaml', 'deploy/argocd/lua', argocdPatch(join(root, 'deploy/argocd/lua')));
emit('deploy/repository/renovate.json', 'src/karpenter/releases.ts', renovatePreset());
emit('docs/reference/resource.md', 'src/api', resourceReference());
emit(
  'docs/reference/findings.md',
  'the checks in src',
  await findingsReference(['features', 'plan'].map((folder) => join(root, 'src', folder))),
);
