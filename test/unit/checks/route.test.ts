import { expect, test } from '@jest/globals';
import { findingsWithoutCluster } from '../../../src/plan/assumed/outline.ts';
import { routeOf } from '../../../src/plan/route.ts';
import { RELEASES } from '../../sandbox/charts/releases.ts';
import { findingsIn, worldOf, type World } from '../../support/snapshot.ts';
import { both, failUpgrade, spares, trips } from './cases.ts';

const on = (minor: string) => (world: World) => (world.cluster.kubernetes = `v${minor}.2-eks-1`);

test.each(RELEASES.slice(0, -1))(
  'a healthy cluster on %s has no obstacle but the replacement of alpha nodes',
  (from) => {
    const obstacles = findingsIn(worldOf(from, '1.14')).filter(({ severity }) => severity !== 'Warning');
    expect(obstacles.filter(({ code }) => code !== 'NodesReplaced')).toEqual([]);
  },
);

trips(
  'KubernetesUnsupported',
  'too new for the target',
  { route: '0.36.2>1.0', damage: on('1.33') },
  {
    hop: '1.0.14',
    says: ['1.25 to 1.31', 'targetVersion: "1.5.8"'],
  },
);
trips(
  'KubernetesUnsupported',
  'too new for an early patch',
  { route: '1.5.8>1.6.5', damage: on('1.34') },
  {
    hop: '1.6.5',
    says: ['targetVersion: "1.6.8"'],
  },
);
trips(
  'KubernetesUnsupported',
  'too new for any release',
  { route: '1.5.8>1.14', damage: on('1.40') },
  {
    hop: '1.14.1',
    says: ['No release that this operator knows'],
  },
);
trips(
  'KubernetesUnsupported',
  'too old, and EKS can go first',
  { route: '0.36.2>1.14', damage: on('1.24') },
  {
    hop: '1.14.1',
    says: ['order: EKS to 1.26, one minor at a time; then Karpenter to 1.14.1.'],
  },
);
trips(
  'KubernetesUnsupported',
  'too old, and they take turns',
  { route: '0.27.8>1.14', damage: on('1.25') },
  {
    hop: '1.14.1',
    says: ['order: Karpenter to 1.4.4; then EKS to 1.26, one minor at a time; then Karpenter to 1.14.1.'],
  },
);
spares('KubernetesUnsupported', 'only stops are out of range', { route: '0.25.0>1.5', damage: on('1.31') });
spares('KubernetesUnsupported', 'the way back from a failure', {
  route: '1.0.14>0.36',
  damage: both(on('1.30'), failUpgrade),
});
trips('KubernetesUntested', 'the present release', { route: '1.1.10>1.14', damage: on('1.33') }, { says: ['1.1.10'] });
spares('KubernetesUntested', 'all in range', { route: '0.31.5>1.14' });

trips('UnknownRelease', 'a newer minor', { route: '1.5.8>1.15' }, { hop: '1.15.0', says: ['1.14.1'] });
trips('UnknownRelease', 'a newer patch', { route: '1.3.8>1.5.30' }, { hop: '1.5.30', says: ['"1.5.8"'] });
trips('UnknownRelease', 'the running one', { route: '1.5.30>1.14' }, { hop: '1.14.1', says: ['1.5.30'] });
spares('UnknownRelease', 'the newest known', { route: '1.5.8>1.14.1' });
trips('NoSuchRelease', 'a minor that was passed over', { route: '0.36.2>0.38' }, { says: ['never released'] });
trips('NoSuchRelease', 'a patch that was passed over', { route: '0.33.0>0.34.4' }, { says: ['"0.34"'] });
trips('NoSuchRelease', 'a target before the table', { route: '0.31.5>0.16' }, { says: ['older than 0.25.0'] });
trips('NoSuchRelease', 'a controller before the table', { route: '0.22.1>1.0' }, { says: ['0.22.1 is older'] });
trips('ReleaseToAvoid', 'asked for by name', { route: '1.5.8>1.8.4' }, { hop: '1.8.4', says: ['topology', '1.8.8'] });
spares('ReleaseToAvoid', 'only left', { route: '1.0.0>1.1' });

trips('Downgrade', 'with a way back', { route: '1.0.14>0.37' }, { hop: '0.37.8' });
trips('NoWayBack', 'a patch that cannot read v1', { route: '1.0.14>0.36.2' }, { says: ['choose 0.36.9'] });
trips('NoWayBack', 'NodePools exist', { route: '0.32.10>0.31' }, { says: ['NodePool (default)'] });
spares('NoWayBack', 'no NodePool was made', {
  route: '0.32.10>0.31',
  damage: ({ cluster }) => Object.assign(cluster, { pools: [], claims: [] }),
});

trips('HoldUnavailable', 'before 0.30', { route: '0.29.2>0.31' }, { hop: '0.31.5', says: ['0.29.2', 'node-1'] });
spares('HoldUnavailable', 'from 0.30', { route: '0.30.0>0.31' });
spares('HoldUnavailable', 'no hold is wanted', { route: '0.29.2>0.31', spec: { nodes: { holdDisruption: false } } });

trips(
  'ClusterNameUnknown',
  'no name',
  { route: '1.3.8>1.4', damage: (world) => (world.aws = undefined) },
  {
    says: ['spec.aws.clusterName'],
  },
);
trips(
  'SourceUnavailable',
  'a chart is missing',
  {
    route: '1.3.8>1.4',
    damage: ({ sources }) =>
      sources.failures.push({ version: '1.4.4', problem: { object: 'Chart', cause: 'Gone', remedy: 'Mirror it' } }),
  },
  { says: ['For 1.4.4, Chart: Gone'] },
);

test('with no cluster, risks can be accepted, and an acceptance is never called stale', () => {
  const question = { route: routeOf('1.5.8', '1.8.4'), acceptRisks: ['ReleaseToAvoid@1.8', 'NodesDrifted'] };
  expect(findingsWithoutCluster(question)).toMatchObject([{ code: 'ReleaseToAvoid', accepted: true }]);
  expect(findingsWithoutCluster({ ...question, kubernetes: '1.35' }).map(({ code }) => code)).toEqual([
    'KubernetesUnsupported',
    'ReleaseToAvoid',
    'KubernetesUntested',
  ]);
});
