import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { withWebhook } from '../../../src/karpenter/hop-values.ts';
import { Chart } from '../../../src/karpenter/values/chart.ts';
import * as values from '../../../src/karpenter/values/index.ts';
import { valueOf } from '../../../src/karpenter/values/tree.ts';
import { upstreamPath } from '../../sandbox/upstream.ts';

test('mergeValues merges maps, replaces lists, and keeps a null for Helm', () => {
  const merged = values.mergeValues({ a: { b: 1, c: [1, 2], d: 1 } }, { a: { c: [3], d: null, e: null }, f: false });
  expect(merged).toEqual({ a: { b: 1, c: [3], d: null, e: null }, f: false });
});

test('diffValues gives sorted key paths', () => {
  const diff = values.diffValues(
    { a: { 'b.c': 1, d: [1] }, e: 1, f: 1 },
    { z: null, a: { d: [2] }, e: 1, f: { g: 1 } },
  );
  expect(diff).toEqual({ added: ['f.g', 'z'], removed: ['a.b\\.c', 'f'], changed: ['a.d'] });
});

test('withWebhook turns it on only where it converts', () => {
  const other = { name: 'A', value: 'b' };
  const off = { webhook: { enabled: false, port: 1 }, controller: { env: [{ name: 'DISABLE_WEBHOOK' }, other] } };
  const on = { webhook: { enabled: true, port: 1 }, controller: { env: [other] } };
  const results = ['0.36.2', '0.36.9', '1.0.14', '1.1.0'].map((version) => withWebhook(off, version));
  expect(results).toEqual([off, on, on, off]);
});

test('classSettingsOf gives what is in force', () => {
  const given = {
    settings: { aws: { tags: { n: 1 }, defaultInstanceProfile: 'p', enableENILimitedPodDensity: false } },
  };
  const both = { tags: { n: '1' }, defaultInstanceProfile: 'p' };
  const quoted = values.translateValues({ from: '0.31.5', to: '0.32.10', values: given }).values;
  expect(values.classSettingsOf(given)).toEqual({ ...both, eniLimitedPodDensity: false });
  expect(values.classSettingsOf(quoted, '0.32.10')).toEqual({ ...both, eniLimitedPodDensity: false });
  expect(values.classSettingsOf(given, '0.32.10')).toEqual(both);
  expect(values.classSettingsOf(given, '0.33.0')).toEqual({});
  expect(values.classSettingsOf({ settings: { aws: { tags: null, defaultInstanceProfile: '' } } })).toEqual({});
});

test.each([
  ['{}', ['']],
  ['replicas: 1', ['']],
  ['replicas: 1\nkarpenter: {logLevel: info}', ['karpenter']],
  ['addons: {scaler: {settings: {clusterName: a}}}', ['addons.scaler']],
  ['x: &x {settings: {clusterName: a}}\nkarpenter: *x', ['karpenter']],
  ['settings: {clusterName: a}\nkarpenter: {replicas: 1}', ['']],
  ['a: {settings: {clusterName: a}}\nb: {settings: {aws: {}}}', ['a', 'b']],
  ['kind: NodePool\nspec: {}', []],
])('findValues in %j', (text, paths) => {
  expect(values.findValues(parse(text)).map((path) => path.join('.'))).toEqual(paths);
});

const published = upstreamPath('karpenter');

(published ? describe : describe.skip)('the published values files (needs the upstream data)', () => {
  test.each(published ? readdirSync(published) : ['any'])('%s agrees with the table', (version) => {
    const defaults = parse(readFileSync(`${published}/${version}/values.yaml`, 'utf8'));
    const stated = [...new Chart(version).defaults].filter(
      ([key]) => valueOf(defaults, key) !== undefined && !/^controller\.image(\.tag|\.digest)?$|^postInstall/.test(key),
    );
    expect(stated).toEqual(stated.map(([key]) => [key, valueOf(defaults, key)]));

    // They are also what `helm get values --all` gives: none is unknown, and none pins the old image.
    const result = values.translateValues({ from: version, to: '1.99.0', values: defaults });
    expect(result.notes.filter((note) => note.kind === 'ignored')).toEqual([]);
    expect(valueOf(result.values, 'controller.image')).toBeUndefined();
  });
});
