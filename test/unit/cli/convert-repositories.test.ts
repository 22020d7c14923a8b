import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { objectsOf } from '../../support/manifests.ts';

const CASES = join(PROJECT_ROOT, 'test', 'fixtures', 'repositories');
/** Model-labelled expectations, written after public repositories and bug reports. */
const expected = Object.entries(JSON.parse(readFileSync(join(CASES, 'expected.json'), 'utf8')));

const root = mkdtempSync(join(tmpdir(), 'repositories-'));
afterAll(() => rmSync(root, { recursive: true }));

const cli = (args: string[], input?: string) =>
  spawnSync(process.execPath, [join(PROJECT_ROOT, 'bin', 'karpenter-upgrade.js'), ...args], {
    input,
    encoding: 'utf8',
  });
const values = (text: string, ...args: string[]) =>
  cli(['convert-values', '--from', '0.31.4', '--to', '0.32', '-f', '-', ...args], text);

function copyOf(name: string) {
  const dir = mkdtempSync(join(root, 'd'));
  cpSync(join(CASES, name), dir, { recursive: true });
  return dir;
}

function patternOf(text: string) {
  const [, flags = '', source] = /^(?:\(\?(\w+)\))?(.*)$/.exec(text);
  return new RegExp(source, flags);
}

test.each(expected.filter(([, { builds }]) => !builds))(
  '%s',
  (name, { from, facts, warn = [], keepText = [], loseText = [] }) => {
    const command = from ? ['convert-values', '--from', from, '--to', '1.14'] : ['convert'];
    const { status, stdout, stderr } = cli([...command, '-f', join(CASES, name)]);
    expect({ status, stderr }).toMatchObject({ status: 0 });
    for (const { kind, name: called, path, equals } of facts) {
      const object = objectsOf(stdout).find((one) => one.kind === kind && one.metadata.name === called);
      const actual = path.split(/(?<!\\)\./).reduce((value, key) => value?.[key.replaceAll('\\.', '.')], object);
      expect([path, Boolean(object), actual]).toEqual([path, true, equals]);
    }
    for (const pattern of warn) expect(stderr).toMatch(patternOf(pattern));
    for (const text of keepText) expect(stdout).toContain(text);
    for (const text of loseText) expect(stdout).not.toContain(text);
  },
);

test.each(expected.filter(([, { builds }]) => builds))('%s builds', (name, { builds }) => {
  const dir = copyOf(name);
  expect(cli(['convert', '-f', dir, '--in-place'])).toMatchObject({ status: 0 });
  const { stdout } = spawnSync('kubectl', ['kustomize', join(dir, builds.dir)], { encoding: 'utf8' });
  for (const text of builds.has) expect(stdout).toContain(text);
  expect(cli(['convert', '-f', dir, '--check'])).toMatchObject({ status: 0, stdout: '' });
});

test('--check fails while a file must be edited by hand, and unrelated files stop nothing', () => {
  const dir = copyOf('directory-with-chart-yaml');
  writeFileSync(
    join(dir, 'apply.sh'),
    'kubectl apply -f - <<EOF\napiVersion: karpenter.sh/v1beta1\nkind: NodePool\nEOF\n',
  );
  writeFileSync(join(dir, 'broken.yaml'), 'see: https://karpenter.sh/\n\tkind: [\n');
  writeFileSync(join(dir, 'latin.yaml'), Buffer.from('a: é\n', 'latin1'));
  const { status, stderr } = cli(['convert', '-f', dir, '--in-place']);
  expect([status, stderr]).toEqual([0, expect.stringMatching(/apply\.sh:2: Write the apiVersion karpenter\.sh\/v1\./)]);
  expect(cli(['convert', '-f', dir, '--check'])).toMatchObject({ status: 2, stdout: `${join(dir, 'apply.sh')}\n` });
});

test('--check finds an old object in a program, and counts the skipped files after the first few', () => {
  const dir = mkdtempSync(join(root, 'd'));
  const pool = 'apiVersion: karpenter.sh/v1beta1\nkind: NodePool\n';
  writeFileSync(join(dir, 'pool.go'), `const pool = \`\n${pool}\`\n`);
  writeFileSync(join(dir, 'README.md'), pool);
  for (let index = 0; index < 8; index += 1) writeFileSync(join(dir, `${index}.yaml`), 'a: karpenter.sh/nodepool\nB\n');
  const { status, stdout, stderr } = cli(['convert', '-f', dir, '--check']);
  expect([status, stdout]).toEqual([2, `${join(dir, 'pool.go')}\n`]);
  expect(stderr.match(/this file is skipped/g)).toHaveLength(5);
  expect(stderr).toContain('hold no old object: 3.');
});

const SOURCES = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
spec:
  template:
    spec:
      sources:
        - chart: other
          helm:
            valuesObject: {replicas: 1, settings: {clusterName: a}}
        - chart: karpenter
          helm:
            values: |
              window: 22:30 # why
              settings:
                aws:
                  clusterName: a
`;

test.each([[[]], [['--key', 'spec.template.spec.sources.1.helm.values']]])(
  'values under sources[], with %j',
  (args) => {
    const { status, stdout } = values(SOURCES, ...args);
    expect([status, stdout.startsWith(SOURCES.replace('  aws:\n                  cl', '  cl'))]).toEqual([0, true]);
  },
);

test('two releases of Karpenter in one file are not guessed between', () => {
  expect(values(`${SOURCES}---\n${SOURCES}`)).toMatchObject({ status: 1, stderr: expect.stringMatching(/own file/) });
});
