import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import semver from 'semver';
import { findingsReference } from '../../../scripts/generate/findings-reference.ts';
import { specSchema } from '../../../src/api/spec.ts';
import { reportOfOutline } from '../../../src/cli/planning/report.ts';
import { planWithoutCluster } from '../../../src/cli/planning/without-cluster.ts';
import { planMarkdown, planText } from '../../../src/cli/view/plan.ts';
import { styleOf } from '../../../src/cli/view/style.ts';
import { stepOfKind } from '../../../src/features/catalogue.ts';
import { convertObjects } from '../../../src/karpenter/conversion/index.ts';
import { RELEASE_NOTES } from '../../../src/karpenter/release-notes.ts';
import { allReleases, hasReached, MINORS, newestOf, reasonToAvoid } from '../../../src/karpenter/releases.ts';
import { outlinePlan } from '../../../src/plan/assumed/outline.ts';
import { routeOf } from '../../../src/plan/route.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { scratchFolders } from '../../support/scratch.ts';
import { configOf, edit, findingsIn, worldOf, type World } from '../../support/snapshot.ts';
import { spares, trips } from './cases.ts';

const newFolder = scratchFolders();

test('each step and finding that a note names exists', async () => {
  const reference = await findingsReference([join(PROJECT_ROOT, 'src', 'features')]);
  for (const kind of RELEASE_NOTES.flatMap(({ steps = [] }) => steps)) expect(stepOfKind(kind).kind).toBe(kind);
  for (const code of RELEASE_NOTES.flatMap(({ findings = [] }) => findings))
    expect(reference).toContain(`| \`${code}\` |`);
});

test('the notes and the release table agree on the patches to avoid', () => {
  const ranges = RELEASE_NOTES.filter(({ findings }) => findings?.includes('ReleaseToAvoid')).map(({ only }) => only);
  const noted = allReleases().filter((version) => semver.satisfies(version, ranges.join(' || ')));
  expect(noted).toEqual(allReleases().filter(reasonToAvoid));
});

const withoutCluster = (from: string, to: string) =>
  planWithoutCluster(
    { spec: specSchema.parse({ targetVersion: to }), from, kubernetes: undefined },
    { cacheDir: newFolder() },
  );

/** As far as the notes go, this is the report of a plan with a cluster. */
function withCluster(from: string, to: string) {
  const [route, spec] = [routeOf(from, to), specSchema.parse({ targetVersion: to })];
  return reportOfOutline({ route, findings: [], ...outlinePlan(route, spec, new Date()) }, spec, false);
}

const notesIn = (report: World): string[] =>
  report.hops.flatMap(({ notes }: World) => notes.map(({ text }: World) => text));

test.each([
  ['0.37.8', '1.0.14', /metrics are renamed/],
  ['1.6.8', '1.7.6', /ResourceClaims/],
  ['1.11.3', '1.12.0', /status check/],
  ['1.12.1', '1.12.2', /drain is forced/],
  ['1.9.2', '1.10.0', /capacity block/],
  ['1.11.3', '1.11.1', /capacity block/],
])('%s to %s tells of %s, with or without a cluster and in every format', async (from, to, words) => {
  for (const report of [withCluster(from, to), await withoutCluster(from, to)]) {
    expect(notesIn(report).join('\n')).toMatch(words);
    expect(planText(report, styleOf({}, {})).join('\n')).toMatch(words);
    expect(planMarkdown(report).join('\n')).toMatch(words);
  }
});

test('a hop shows only what it crosses, and on the way down says that it is undone', () => {
  expect(notesIn(withCluster('1.7.0', '1.9.2'))).toEqual([]);
  expect(notesIn(withCluster('1.10.0', '1.10.2'))).toEqual([]);
  expect(withCluster('1.7.6', '1.6.8').hops[0]?.notes).toContainEqual(
    expect.objectContaining({ release: '1.7', undone: true }),
  );
});

test('what only a cluster can settle becomes a note when there is none', async () => {
  const unchecked = notesIn(await withoutCluster('0.31.5', '1.14.1')).join('\n');
  const checked = notesIn(withCluster('0.31.5', '1.14.1')).join('\n');
  for (const words of [/maxPods/, /Bottlerocket before 1.22/, /AMI's tags/]) {
    expect(unchecked).toMatch(words);
    expect(checked).not.toMatch(words);
  }
});

test('Markdown lists the renamed metrics', () => {
  expect(planMarkdown(withCluster('0.37.8', '1.0.14')).join('\n')).toContain('scheduler\\_queue\\_depth');
});

const nodeClass =
  (spec: object, more: object = {}) =>
  ({ cluster }: World) =>
    edit(cluster.classes, (raw) => Object.assign(raw, { spec: { ...raw.spec, ...spec } }, more));
const nodeConfig = (line: string) =>
  `apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config:\n      ${line}\n`;
const MAX_PODS = { amiFamily: 'AL2023', associatePublicIPAddress: false, userData: nodeConfig('maxPods: 110') };

trips(
  'BehaviourChanges',
  'maxPods in AL2023 user data',
  { route: '0.37.8>1.0', damage: nodeClass(MAX_PODS) },
  { hop: '1.0.14', says: ['maxPods', 'default'] },
);
for (const [title, change] of Object.entries({
  'a setting that Karpenter leaves alone': { userData: nodeConfig('shutdownGracePeriod: 30s') },
  'maxPods in a comment': { userData: nodeConfig('# maxPods: 110') },
  'maxPods on AL2': { amiFamily: 'AL2' },
})) {
  spares('BehaviourChanges', title, { route: '0.37.8>1.0', damage: nodeClass({ ...MAX_PODS, ...change }) });
}

const rawOf = (objects: World[]) => objects.map(({ raw }) => raw);

test('convert warns of maxPods in AL2023 user data, and of requirements in the tags of an AMI', () => {
  const beta = worldOf('0.37.8', '1.0');
  nodeClass(MAX_PODS)(beta);
  expect(convertObjects(rawOf(beta.cluster.classes), { to: 'v1' }).warnings.join('\n')).toMatch(/userData.*maxPods/);
  const { nodeTemplates } = worldOf('0.31.5', '0.32').cluster;
  const warnings = () => convertObjects(rawOf(nodeTemplates), { to: 'v1beta1', role: 'nodes' }).warnings.join('\n');
  expect(warnings()).not.toMatch(/tags/);
  edit(nodeTemplates, (raw) => (raw.spec.amiSelector = { team: 'a' }));
  expect(warnings()).toMatch(/tags.*requirements/);
});

const RAID = { amiFamily: 'Bottlerocket', instanceStorePolicy: 'RAID0' };
const pinned = (alias: string) => nodeClass({ ...RAID, amiSelectorTerms: [{ alias }] });
const imageName = (version: string) => `bottlerocket-aws-k8s-1.28-x86_64-v${version}-29cc92cc`;
const byId = (version: string) =>
  nodeClass(
    { ...RAID, amiSelectorTerms: [{ id: 'ami-1' }] },
    { status: { amis: [{ id: 'ami-1', name: imageName(version) }] } },
  );
const annotations = { 'compatibility.karpenter.k8s.aws/v1-alias-version': 'v1.20.3' };

for (const [title, route, damage] of [
  ['an alias', '1.0.14>1.14', pinned('bottlerocket@v1.21.1')],
  ['an id', '1.0.14>1.14', byId('1.9.2')],
  ['a name', '0.37.8>1.14', nodeClass({ ...RAID, amiSelectorTerms: [{ name: imageName('1.19.2') }] })],
  ['an alias read as v1beta1', '0.37.8>1.14', nodeClass(RAID, { metadata: { name: 'default', annotations } })],
] as const) {
  trips('BottlerocketTooOld', title, { route, damage }, { hop: '1.14.1', says: ['default', '1.22'] });
}
spares('BottlerocketTooOld', '1.22', { route: '1.0.14>1.1', damage: byId('1.22.0') });
spares('BottlerocketTooOld', 'latest', { route: '1.0.14>1.1', damage: pinned('bottlerocket@latest') });
spares('BottlerocketTooOld', 'past 1.1', { route: '1.1.10>1.2', damage: pinned('bottlerocket@v1.21.1') });
spares('BottlerocketTooOld', 'no RAID', {
  route: '1.0.14>1.1',
  damage: nodeClass({ amiSelectorTerms: [{ alias: 'bottlerocket@v1.21.1' }] }),
});

const reserved = nodeClass({ capacityReservationSelectorTerms: [{ id: 'cr-1' }] });
for (const hop of ['1.10.0', '1.11.1']) {
  trips('ReleaseToAvoid', hop, { route: `1.9.2>${hop}`, damage: reserved }, { hop, says: ['capacity block'] });
}
spares('ReleaseToAvoid', 'no reservation is selected', { route: '1.9.2>1.10.0' });
spares('ReleaseToAvoid', 'the fixed patch', { route: '1.9.2>1.10.1', damage: reserved });

/** Three releases in rising order. */
const splitRoutes = (releases: string[]) => fc.subarray(releases, { minLength: 3, maxLength: 3 });

test('a route in two runs has the notes of one run', async () => {
  const sound = allReleases().filter(
    (version) => !RELEASE_NOTES.some(({ only }) => only && semver.satisfies(version, only)),
  );
  const property = fc.asyncProperty(splitRoutes(sound), async ([from = '', middle = '', to = '']) => {
    for (const plan of [withCluster, withoutCluster]) {
      const inTwo = [...notesIn(await plan(from, middle)), ...notesIn(await plan(middle, to))];
      expect(inTwo.sort()).toEqual(notesIn(await plan(from, to)).sort());
    }
  });
  await fc.assert(property, { numRuns: 60 });
});

/** The cluster as the first run leaves it: its own objects, converted, and its values, translated. */
function worldAfter(first: World, to: string): World {
  const { version, values } = first.sources.hops.at(-1);
  const second = worldOf(version, to, { values });
  const written = rawOf([...first.cluster.pools, ...first.cluster.classes]);
  const objects = hasReached(version, 'beta+v1') ? convertObjects(written, { to: 'v1' }).objects : written;
  second.cluster.pools = objects.filter(({ kind }) => kind === 'NodePool').map(configOf);
  second.cluster.classes = objects.filter(({ kind }) => kind === 'EC2NodeClass').map(configOf);
  return second;
}

/** These are about the releases at which a run starts or stops, and so differ with the stops. */
const OF_STOPS = ['KubernetesUntested', 'KubernetesUnsupported'];
const warningsIn = (...worlds: World[]) =>
  new Set(
    worlds
      .flatMap(findingsIn)
      .filter(({ code }) => !OF_STOPS.includes(code))
      .map(({ code, message }) => `${code} ${message.replace(/\d+\.\d+\.\d+/g, 'X')}`),
  );

test('a route in two runs has the warnings and risks of one run', () => {
  const releases = MINORS.map(newestOf).filter((version) => hasReached(version, 'beta'));
  const classes = fc.constantFrom<object>(
    {},
    MAX_PODS,
    RAID,
    { ...RAID, amiSelectorTerms: [{ name: imageName('1.19.2') }] },
    { amiFamily: 'Custom', amiSelectorTerms: [{ id: 'ami-1' }] },
  );
  const values = fc.constantFrom<object>(
    {},
    { settings: { assumeRoleARN: 'arn', clusterName: 'demo' } },
    { replica: 1 },
  );
  // Every split from beta is as likely as the many among the v1 releases.
  const routes = fc.oneof(splitRoutes(releases), splitRoutes(releases.slice(0, 8)));
  const property = fc.property(routes, classes, values, ([from = '', middle = '', to = ''], spec, given) => {
    const isBeta = !hasReached(from, 'beta+v1');
    const [whole, first] = [to, middle].map((target) => worldOf(from, target, { values: isBeta ? given : {} }));
    if (isBeta) [whole, first].forEach(nodeClass(spec));
    expect(warningsIn(first, worldAfter(first, to))).toEqual(warningsIn(whole));
  });
  fc.assert(property, { numRuns: 60 });
});
