import { globSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { FindingKind, Severity } from '../../src/api/finding.ts';
import { page, table } from './markdown.ts';

const EFFECTS: Record<Severity, string> = {
  Blocker: 'A blocker stops the run until its cause is gone. It cannot be accepted.',
  Risk: 'A risk stops the run until `spec.acceptRisks` names it: as `Code`, or as `Code@1.0` for one hop.',
  Warning: 'A warning never stops the run.',
};

export async function findingsReference(folders: string[]): Promise<string> {
  const kinds = await kindsUnder(folders);
  const sections = Object.entries(EFFECTS).flatMap(([severity, effect]) => {
    const rows = kinds.filter((kind) => kind.severity === severity).map((kind) => [`\`${kind.code}\``, kind.meaning]);
    return [`## ${severity}s`, effect, table(['Code', 'Meaning'], rows)];
  });
  return page([
    '# Findings',
    '`karpenter-upgrade plan` prints findings, and a run lists them in `status.findings`. Each one names the objects concerned and a remedy.',
    ...sections,
  ]);
}

async function kindsUnder(folders: string[]): Promise<FindingKind[]> {
  const files = folders.flatMap((folder) => globSync(join(folder, '**/*.ts')));
  const modules = await Promise.all<object>(files.map((file) => import(pathToFileURL(file).href)));
  const kinds = [...new Set(modules.flatMap((module) => Object.values(module).filter(isFindingKind)))];
  const twice = kinds.find((kind) => kinds.some((other) => other !== kind && sameEntry(kind, other)));
  if (twice) throw new Error(`Two files declare the finding ${twice.code}. Move it to src/features/findings.ts.`);
  return kinds.sort((a, b) => a.code.localeCompare(b.code, 'en'));
}

function sameEntry(a: FindingKind, b: FindingKind): boolean {
  return a.code === b.code && a.severity === b.severity;
}

function isFindingKind(value: unknown): value is FindingKind {
  return typeof value === 'object' && value !== null && 'code' in value && 'meaning' in value && 'found' in value;
}
