import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { chartArchive } from '../../sandbox/charts/archive.ts';
import { imageOf } from '../../sandbox/charts/image.ts';
import { registryOf } from '../../sandbox/mirror.ts';

const mirror = mkdtempSync(join(tmpdir(), 'registry-'));
const registry = registryOf(mirror);
afterAll(() => rmSync(mirror, { recursive: true }));

function addChart(release, image) {
  const files = { 'README.md': 'sha256:readme', 'values.yaml': JSON.stringify({ controller: { image } }) };
  mkdirSync(join(mirror, release));
  writeFileSync(join(mirror, release, 'karpenter.tgz'), chartArchive('karpenter', files));
}

addChart('0.25.0', 'public.ecr.aws/karpenter/controller:v0.25.0@sha256:old');
addChart('1.0.14', { tag: '1.0.14', digest: 'sha256:published' });
addChart('1.14.1', { tag: '1.13.0', digest: 'sha256:stale' });
writeFileSync(join(mirror, 'notes.txt'), '');

test.each([
  ['controller:v0.25.0@sha256:old', '0.25.0'],
  ['localhost:5000/controller:1.0.14@sha256:published', '1.0.14'],
  ['controller:1.14.1@sha256:published', '1.0.14'],
  ['controller:1.13.0@sha256:stale', '1.13.0'],
  ['controller:1.0.14@sha256:readme', undefined],
  [imageOf('1.0.14'), '1.0.14'],
])('with a mirror, %s holds %s', (image, version) => {
  expect(registry(image)).toBe(version);
});

test('a release that is mirrored later can be pulled, by digest or by tag', () => {
  expect(registry('controller@sha256:later')).toBeUndefined();
  addChart('1.14.9', { tag: '1.14.9', digest: 'sha256:later' });
  expect(['controller@sha256:later', 'controller:1.14.9'].map(registry)).toEqual(['1.14.9', '1.14.9']);
});
