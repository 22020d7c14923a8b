import { expect, test } from '@jest/globals';
import { goalOf, specSchema } from '../../../src/api/spec.ts';
import { acceptanceFor, isAccepted } from '../../../src/features/acceptance.ts';
import { nodeWorkOf } from '../../../src/features/nodes/planning/goals.ts';
import { NO_IMAGES } from '../../../src/karpenter/images/facts.ts';
import { isApproved } from '../../../src/plan/acceptance.ts';
import { nodeFindings } from '../../../src/plan/node-findings.ts';
import { planNodeHops } from '../../../src/plan/node-hops.ts';
import { impliedTarget } from '../../../src/plan/route.ts';
import { edit, worldOf, type World } from '../../support/snapshot.ts';

const [OLD, NEW] = ['al2@v20251101', 'al2023@v20260301'];
const IMAGE = { nodes: { images: [{ class: 'default', alias: NEW }] } };
const HALF_DONE = { imageId: 'ami-2', heldBy: 'run-1' };
const to = (version: string) => ({ kubernetes: { version } });

/** The class has `alias`, and Karpenter has found its images for the minor `resolved`. */
function plan(spec: object, setting: World = {}, change = (_cluster: World): unknown => undefined) {
  const { from = '1.14.1', target = '1.14.1', minor = '1.32', kubelet = minor, alias = OLD, finished = [] } = setting;
  const world = worldOf(from, target, { spec });
  const { cluster } = world;
  cluster.kubernetes = `v${minor}.1`;
  for (const node of cluster.nodes) Object.assign(node, { kubeletVersion: `v${kubelet}.0`, heldBy: setting.heldBy });
  edit(cluster.classes, (raw) => {
    raw.spec.amiSelectorTerms = [{ alias }];
    raw.metadata.generation = 1;
    raw.status = {
      amis: [{ id: setting.imageId ?? 'ami-1', name: `amazon-eks-node-${setting.resolved ?? minor}-v1` }],
      conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }],
    };
  });
  change(cluster);
  const work = nodeWorkOf(cluster, world.spec, finished);
  const context = { ...world, work, facts: { images: { ...NO_IMAGES, denied: 'No.' } } };
  const { before, after } = planNodeHops(context);
  const order = [...before.map(({ version }) => version), ...world.route.hops, ...after.map(({ version }) => version)];
  return { order, hops: [...before, ...after], findings: nodeFindings(context) };
}

test.each([
  ['an image', IMAGE, {}, [`default=${NEW}`]],
  ['an image that the class and its nodes have', IMAGE, { alias: NEW }, []],
  ['an image that only the class has', IMAGE, { alias: NEW, imageId: 'ami-2' }, [`default=${NEW}`]],
  ['the same, after its hop', IMAGE, { alias: NEW, imageId: 'ami-2', finished: [`default=${NEW}`] }, []],
  ['two minors', to('1.34'), { alias: NEW }, ['Kubernetes 1.33', 'Kubernetes 1.34']],
  ['the present minor', to('1.32'), {}, []],
  ['the present minor, with old kubelets', to('1.32'), { kubelet: '1.31' }, ['Kubernetes 1.32']],
  ['a minor that is past', to('1.31'), { kubelet: '1.30' }, []],
  ['everything', { ...IMAGE, ...to('1.33') }, { from: '1.2.8' }, ['1.14.1', `default=${NEW}`, 'Kubernetes 1.33']],
  ['a minor that is half done', to('1.32'), { from: '1.5.8', kubelet: '1.31' }, ['Kubernetes 1.32', '1.14.1']],
  ['an image that is half done', IMAGE, { from: '1.5.8', ...HALF_DONE }, [`default=${NEW}`, '1.14.1']],
  ['AL2023 where AL2 has ended', IMAGE, { from: '1.5.8', minor: '1.33' }, [`default=${NEW}`, '1.14.1']],
])('asked for %s, the run takes these hops', (_, spec, setting, expected) => {
  expect(plan(spec, setting).order).toEqual(expected);
});

test('a class cannot go back to an alias that has no images for this minor, or that its nodes never got', () => {
  const reversible = (setting) =>
    plan(IMAGE, setting).hops[0].steps.find(({ kind }) => kind === 'ChangeClass').reversible;
  expect([reversible({}), reversible({ minor: '1.33', resolved: '1.32' }), reversible(HALF_DONE)]).toEqual([
    true,
    false,
    false,
  ]);
});

test('a new image does not cut the bake of a minor short', () => {
  const [image] = plan({ ...IMAGE, ...to('1.32') }, { kubelet: '1.31' }).hops;
  expect(image.steps.map(({ kind }) => kind).join(' ')).toContain('HoldNodes LaunchCanary Bake ChangeClass MoveNodes');
  expect(image.steps.find(({ kind }) => kind === 'HoldNodes').args).toEqual({});
});

test.each([
  ['KarpenterTooOld', IMAGE, { from: '1.0.14', target: '1.0.14' }, undefined],
  ['ImagesCheckedLater', IMAGE, { from: '0.37.8' }, undefined],
  ['KubernetesUnsupported', to('1.33'), { from: '1.2.8', target: '1.2.8', alias: NEW }, undefined],
  ['NodesNotInWaves', IMAGE, {}, ({ pools }) => edit(pools, ({ spec }) => (spec.replicas = 2))],
  ['WavesStopped', IMAGE, {}, ({ pools }) => edit(pools, ({ spec }) => (spec.disruption.budgets = [{ nodes: '0' }]))],
])('%s is found, and not in a plain plan', (code, spec, setting, change) => {
  const codesOf = ({ findings }) => findings.map((finding) => finding.code);
  expect(codesOf(plan(spec, setting, change))).toContain(code);
  expect(codesOf(plan({ ...IMAGE, ...to('1.33') }))).not.toContain(code);
});

test.each([
  ['1.5.8', '1.33', '1.5.8'],
  ['1.2.8', '1.33', '1.14.1'],
  ['1.0.14', '1.30', '1.14.1'],
  ['1.15.0', '1.37', '1.15.0'],
])('with no target, %s under Kubernetes %s goes to %s', (present, kubernetes, expected) => {
  expect(impliedTarget(present, kubernetes)).toBe(expected);
});

test('Kubernetes 1.33 is never read as Karpenter 1.33', () => {
  const risk = { code: 'SomeRisk', hop: 'Kubernetes 1.33' };
  expect([isApproved('1.14', risk.hop, 'up'), isAccepted(['SomeRisk@1.33'], risk)]).toEqual([true, false]);
  expect(acceptanceFor(risk)).toBe('SomeRisk');
});

test('a spec needs some goal, and names a class once', () => {
  const { images } = IMAGE.nodes;
  const specs = [{}, { nodes: { images: [] } }, { nodes: { images: [...images, ...images] } }, IMAGE, to('1.33')];
  expect(specs.map((spec) => specSchema.safeParse(spec).success)).toEqual([false, false, false, true, true]);
  expect(goalOf(specSchema.parse({ targetVersion: 'v1.14' }))).toBe('v1.14');
});
