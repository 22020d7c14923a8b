import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { parseYaml, toYaml } from '../../../src/lib/yaml/index.ts';
import { outputOf } from '../../sandbox/programs.ts';

const SCALARS = `y Y yes Yes YES yEs n no No on On off OFF true True tRUE false ~ null Null nULL 0 -0 +1 007 0755 -0755
  089 0o17 0O17 0x1F 0X1f -0x1F 0x_1F 0xG 0b101 -0b101 1_000 1__0 _1 1_ +_1 1e3 1E-3 1e 1.e3 12e4567 1e300 1.10 1. .5 -.5
  .5_0 1_0.5 1.2.3 . - 22:30 1:2:3 2024-01-01 2024-01-01T10:00:00Z = 10% 1Gi 100m NaN Infinity a#b a:b ?a -a <<`
  .split(/\s+/)
  .filter((text) => text !== '-');

const TEXT = `${SCALARS.map((scalar, index) => `s${index}: ${scalar}`).join('\n')}
keys: {on: a, 0755: b, 1.5: c, "no": d, 22:30: e}
tags: [!!str 12, !!int "12", !!float 1, !!bool "yes", !!null "", !!binary aGk=, !own 12, ! 12]
twice: 1
twice: 2
first: &first {a: 1, b: 1}
second: &second {b: 2, c: 2}
merged:
  a: 0
  <<: [*first, *second]
  c: 3
brackets: [
  a, # why
b,
]
quotes: "a
b \\
  \\u00e9\\t"
nested:
  map: {
    a: 'it''s
 so'
  }
folded: >-
  a
  b

   c
kept: |+
  a

plain: a
  b
empty:
? explicit
: key
`;

const dir = mkdtempSync(join(tmpdir(), 'yaml-'));
afterAll(() => rmSync(dir, { recursive: true }));
const options = { env: { ...process.env, KUBECONFIG: '/dev/null' } };

async function helm(text: string) {
  mkdirSync(join(dir, 'chart/templates'), { recursive: true });
  writeFileSync(join(dir, 'chart/Chart.yaml'), 'apiVersion: v2\nname: echo\nversion: 1.0.0\n');
  writeFileSync(join(dir, 'chart/templates/a.yaml'), 'json: {{ toJson .Values | b64enc }}\n');
  writeFileSync(join(dir, 'values.yaml'), `in:\n${text.replace(/^(?=.)/gm, '  ')}`);
  const output = await outputOf('helm', ['template', join(dir, 'chart'), '-f', join(dir, 'values.yaml')], options);
  return JSON.parse(Buffer.from(/json: (.*)/.exec(output)[1], 'base64').toString()).in;
}

async function kubectl(text: string) {
  const file = join(dir, 'object.yaml');
  writeFileSync(file, `apiVersion: example.com/v1\nkind: Echo\nmetadata: {name: a}\n${text}`);
  const output = await outputOf('kubectl', ['label', '--local', '-f', file, 'a=b', '-o', 'json'], options);
  const { apiVersion, kind, metadata, ...value } = JSON.parse(output);
  return value;
}

test.each([helm, kubectl])('%p reads what the reader reads, and what the writer meant', async (read) => {
  expect(parseYaml(TEXT)).toEqual(await read(TEXT));
  const strings = { list: SCALARS, keys: Object.fromEntries(SCALARS.slice(0, -1).map((scalar) => [scalar, 1])) };
  expect(await read(toYaml(strings))).toEqual(strings);
});
