// What counts against a hop. The baseline, the soak and the release run as they are, over a stub of the API server.
import { describe, expect, test } from '@jest/globals';
import { releaseNodes } from '../../../src/features/nodes/release-nodes.ts';
import { soak } from '../../../src/features/verify/soak.ts';
import { BaselineTaker } from '../../../src/features/verify/take-baseline.ts';
import { verifyObjects } from '../../../src/features/verify/verify-objects.ts';
import { claimSchema } from '../../../src/observe/objects.ts';
import { stubCluster } from '../../support/stub-cluster.ts';

const DENIED = ['Unauthorized', 'User is not authorized to perform this operation'];
const NO_IMAGE = ['AMINotFound', 'The AMI does not exist'];

async function hop(prepare = (_) => {}, request = {}) {
  const cluster = stubCluster(request);
  prepare(cluster);
  const { context } = cluster;
  async function takeBaseline() {
    const taker = new BaselineTaker(cluster.install);
    for (const kind of ['EC2NodeClass', 'NodePool', 'NodeClaim']) taker.add(kind, cluster.all(kind));
    await taker.write(context);
  }
  /** Runs the soak until it ends or waits on something else, calling `meanwhile` with the seconds so far. */
  async function verdict(meanwhile = (_) => {}) {
    for (let seconds = 0; seconds < 900; seconds += 5, cluster.pass(5)) {
      meanwhile(seconds);
      let result = await soak.inspect({ duration: '2m' }, context);
      for (; result.state === 'ToDo'; result = await soak.inspect({ duration: '2m' }, context)) await result.apply();
      if (!result.unlimited) return result.problem?.details.code ?? result.state;
    }
    return 'Endless';
  }
  await takeBaseline();
  return { ...cluster, takeBaseline, verdict };
}

test.each(
  `SpotSLRCreationFailed Unauthorized AMIAuthorizationFailure SecurityGroupSubnetVPCMismatch InstanceProfileNameInvalid
  LaunchTemplateNotFound UserDataSizeLimitExceeded InvalidAMIID AMINotFound RequestLimitExceeded InternalError
  FreeTierIneligible FleetQuotaExceeded AccountPendingVerification SpotQuotaExceeded VCPULimitExceeded
  InsufficientFreeAddressesInSubnet LaunchFailed`.split(/\s+/),
)('the reason %s is a failed launch', (reason) => {
  expect(claimSchema.parse(stubCluster().failLaunch('c', 'default', [reason, 'why'])).launchFailure).toContain('why');
});

test.each([['AwaitingReconciliation'], [undefined]])('the reason %s is a launch that has not been tried', (reason) => {
  expect(claimSchema.parse(stubCluster().failLaunch('c', 'default', [reason])).launchFailure).toBeUndefined();
});

describe('a failed launch', () => {
  test('counts once it has lasted, even if it began as the soak ended', async () => {
    const { verdict, failLaunch } = await hop();
    expect(await verdict((at) => at === 115 && failLaunch('c', 'default', NO_IMAGE))).toBe('LaunchFailed');
  });

  test('does not count while each claim launches in the end, and an endless row of them ends the soak', async () => {
    const { verdict, failLaunch, addNode } = await hop();
    const churn = (at) => [failLaunch(`c${at}`, 'default', ['InternalError', '']), addNode(`c${at - 20}`, 'default')];
    expect(await verdict(churn)).toBe('Done');
  });

  test('does not count in a pool that was failing before, under whatever claim', async () => {
    const { verdict, failLaunch, remove } = await hop((c) => c.failLaunch('old', 'default', DENIED));
    remove('NodeClaim', 'old');
    failLaunch('new', 'default', DENIED);
    expect(await verdict()).toBe('Done');
  });

  test('counts in a pool whose earlier failure had gone away', async () => {
    const { verdict, failLaunch, addNode } = await hop((c) => c.failLaunch('old', 'default', ['InternalError', '']));
    addNode('old', 'default');
    failLaunch('new', 'default', DENIED);
    expect(await verdict()).toBe('LaunchFailed');
  });

  test.each([
    ['a class that has never launched', 'fresh', NO_IMAGE, false, 'Done'],
    ['a class that has never launched, for lack of rights', 'fresh', DENIED, false, 'LaunchFailed'],
    ['a class that works, while nothing else launches', 'default', NO_IMAGE, false, 'LaunchFailed'],
    ['a class that works, while another pool launches', 'default', DENIED, true, 'Done'],
  ])('in an empty pool with %s', async (_, nodeClass, failure, othersLaunch, expected) => {
    const { verdict, failLaunch, addNode } = await hop((c) => [c.addClass('fresh'), c.addPool('empty', nodeClass)]);
    failLaunch('c', 'empty', failure);
    expect(await verdict((at) => at === 10 && othersLaunch && addNode('other', 'default'))).toBe(expected);
  });

  test.each([
    ['NodePool', { limits: { cpu: '9' } }, NO_IMAGE, 'LaunchFailed'],
    ['EC2NodeClass', { amiSelectorTerms: [{ id: 'ami-typo' }] }, NO_IMAGE, 'Done'],
    ['EC2NodeClass', { tags: { team: 'a' } }, DENIED, 'LaunchFailed'],
  ])('after an edit of the %s by %j, with %j', async (kind, spec, failure, expected) => {
    const { verdict, failLaunch, edit } = await hop();
    edit(kind, 'default', spec);
    failLaunch('c', 'default', failure);
    expect(await verdict()).toBe(expected);
  });
});

test.each([
  [1, true, 'Done'],
  [1, false, 'ControllerRestarted'],
  [2, true, 'ControllerRestarted'],
])('%i restarts of a controller that is then ready: %s', async (restarts, ready, expected) => {
  const { verdict, setController } = await hop();
  expect(await verdict((at) => at === 30 && setController({ restarts, ready }))).toBe(expected);
});

test.each([
  ['a pool is added with a mistyped class', (c) => c.addPool('typo', 'defualt'), 'Done'],
  ['a class is deleted', (c) => c.remove('EC2NodeClass', 'default'), 'Done'],
  [
    'a class is edited and finds no subnet',
    (c) => c.breakClass('SubnetsNotFound', { subnetSelectorTerms: [] }),
    'Done',
  ],
  ['a class finds no subnet by itself', (c) => c.breakClass('SubnetsNotFound'), 'Waiting'],
  ['a class is edited and lacks rights', (c) => c.breakClass('RunInstancesAuthCheckFailed', { tags: {} }), 'Waiting'],
])('readiness when %s', async (_, change, state) => {
  const cluster = await hop();
  change(cluster);
  expect(await verifyObjects.inspect({ version: '1.14.1' }, cluster.context)).toMatchObject({ state });
});

describe('drift', () => {
  const newImage = (name) => (c) => c.resolveImage('ami-2', name);
  const release = newImage('amazon-eks-node-al2023-x86_64-standard-1.31-v20250101');
  const taint = { template: { spec: { taints: [{ key: 'new', effect: 'NoSchedule' }] } } };
  const ofOwner = (c) => (c.find('NodePool', 'default').metadata.labels['kustomize.toolkit.fluxcd.io/name'] = 'pools');

  test.each([
    ['AMIDrift', 'a release of the image', release, true],
    ['AMIDrift', 'a change of family', newImage('amazon-eks-node-1.31-v20250101'), false],
    ['AMIDrift', 'a step back', newImage('amazon-eks-node-al2023-x86_64-standard-1.31-v20230101'), false],
    ['NodeClassDrift', 'a release of the image', release, false],
    ['NodeClassDrift', "an edit of the class's tags", (c) => c.edit('EC2NodeClass', 'default', { tags: {} }), true],
    ['NodeClassDrift', "an edit of the pool's taints", (c) => c.edit('NodePool', 'default', taint), false],
    ['NodePoolDrifted', "an edit of the pool's taints", (c) => c.edit('NodePool', 'default', taint), true],
    ['NodePoolDrifted', "an edit of the pool's limits", (c) => c.edit('NodePool', 'default', { limits: {} }), false],
  ])('%s after %s', async (reason, _, change, isUnrelated) => {
    const cluster = await hop();
    change(cluster);
    cluster.drift('first', reason);

    expect(await cluster.verdict()).toBe(isUnrelated ? 'Done' : 'NodesDrifted');
    const { state } = await releaseNodes.inspect({ drifted: 'pace' }, cluster.context);
    expect(state).toBe(isUnrelated ? 'ToDo' : 'Blocked');
  });

  test.each([
    ['1.11.3', 'NodeClassDrift', 'a release of the image', release, true],
    ['1.11.3', 'NodePoolDrifted', 'a release of the image', release, false],
    ['0.37.8', 'NodePoolDrifted', 'a release of the image', release, true],
    ['0.37.8', 'NodePoolDrifted', 'an edit of the class', (c) => c.edit('EC2NodeClass', 'default', { tags: {} }), true],
    ['1.11.3', 'NodeClassDrift', 'nothing', () => {}, false],
    ['0.37.8', 'NodePoolDrifted', 'nothing', () => {}, false],
  ])('from %s, whose hashes differ, %s after %s', async (from, reason, _, change, isUnrelated) => {
    const cluster = await hop(undefined, { from });
    change(cluster);
    cluster.drift('first', reason);

    expect(await cluster.verdict()).toBe(isUnrelated ? 'Done' : 'NodesDrifted');
    const afterRollback = await releaseNodes.inspect({ drifted: 'keep' }, cluster.context);
    expect(afterRollback).toMatchObject(isUnrelated ? { state: 'ToDo' } : { note: expect.stringContaining('held') });
  });

  test("that was not the upgrade's in one hop does not block the release after the next", async () => {
    const cluster = await hop();
    release(cluster);
    cluster.drift('first', 'AMIDrift');
    await cluster.takeBaseline();
    expect(await releaseNodes.inspect({ drifted: 'pace' }, cluster.context)).toMatchObject({ state: 'ToDo' });
  });

  test('that Karpenter had not marked yet when the hop began does not count', async () => {
    const cluster = await hop((c) => [release(c), c.hold('first', false)]);
    cluster.hold('first', true);
    cluster.drift('first', 'AMIDrift');
    expect(await cluster.verdict()).toBe('Done');
  });

  test.each([
    ['the move of kubelet settings', 'NodeClassDrift', (c) => c.edit('EC2NodeClass', 'default', { kubelet: {} })],
    ["an owner's rewrite", 'NodePoolDrifted', (c) => [ofOwner(c), c.edit('NodePool', 'default', taint)]],
  ])('after %s on the way to 1.1 counts', async (_, reason, change) => {
    const cluster = await hop(undefined, { from: '1.0.14' });
    change(cluster);
    cluster.drift('first', reason);
    expect(await cluster.verdict()).toBe('NodesDrifted');
  });
});
