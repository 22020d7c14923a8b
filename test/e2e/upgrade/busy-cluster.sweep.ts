// One hop for each thing that happens in a living cluster. Only what the upgrade caused may roll a hop back.
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { conditionOf, startScene, upgradeIn, type Scene, type Status } from '../../support/upgrade.ts';
import * as world from './world.ts';

const PODS = '/api/v1/namespaces/default/pods';
let scene: Scene;
let upgrade: ReturnType<typeof upgradeIn>;
let minor = 5;

const claimsOf = (pool: string) =>
  scene.sandbox.list(`${world.claims('v1')}?labelSelector=karpenter.sh/nodepool%3D${pool}`);
const hasFailed = (claim: Status) =>
  claim.status?.conditions?.some(({ message }: Status) => /could not be fulfilled/.test(message));
const stepOf = (status: Status, name: string) => status.steps.find((step: Status) => step.name === name);

async function addPool(name: string, { nodeClass = 'default', ...rest }: Status = {}) {
  const { apiVersion, kind, spec } = await scene.sandbox.get(`${world.pools('v1')}/default`);
  spec.template.spec.nodeClassRef.name = nodeClass;
  spec.template.spec.taints = [{ key: name, effect: 'NoSchedule' }];
  await scene.sandbox.apply({ apiVersion, kind, metadata: { name }, spec: { ...spec, ...rest } });
}

/** A pod that needs a new node of that pool. */
const askForNode = (pool: string) =>
  scene.sandbox.post(PODS, {
    metadata: { generateName: 'extra-', labels: { extra: 'true' } },
    spec: {
      nodeSelector: { 'karpenter.sh/nodepool': pool },
      tolerations: [{ operator: 'Exists' }],
      terminationGracePeriodSeconds: 0,
      containers: [{ name: 'main', image: 'pause', resources: { requests: { cpu: '3' } } }],
    },
  });

async function startHop(verify: object = {}) {
  upgrade = upgradeIn(scene.sandbox, `hop-${++minor}`);
  await upgrade.apply({
    targetVersion: `1.${minor}`,
    acceptRisks: (await world.heldNodes(scene.sandbox)).length > 0 ? ['NodesDrifted'] : [],
    verify: { provisioning: false, soak: '1h', failAfter: '12s', ...verify },
  });
  if (!('soak' in verify)) await upgrade.until('the soak', ({ message }) => message.includes('Watching until'));
}

/** Lets the soak look at least once more, and then end. */
async function endSoak(phase: string, verify: object = {}) {
  await upgrade.edit({ verify: { soak: '1s', ...verify } });
  return upgrade.reach(phase);
}

beforeAll(async () => {
  scene = await startScene({ from: '1.5.8', nodes: 1, kubernetes: '1.31' });
});
afterEach(async () => {
  const { sandbox } = scene;
  await sandbox.remove(`${PODS}?labelSelector=extra`);
  await sandbox.aws.clearFaults();
  await upgrade.remove();
  for (const { metadata } of await sandbox.list(world.pools('v1'))) {
    if (metadata.name === 'default') continue;
    await sandbox.remove(`${world.pools('v1')}/${metadata.name}`);
    await sandbox.waitFor('its claims to go', async () => (await claimsOf(metadata.name)).length === 0);
  }
});
afterAll(() => scene?.stop());

test('a pool that could not launch before the run goes on failing, with new claims', async () => {
  const { sandbox } = scene;
  await sandbox.aws.setFaults({ launchErrors: [{ code: 'UnauthorizedOperation', pool: 'denied' }] });
  await addPool('denied');
  await askForNode('denied');
  await sandbox.waitFor('a failed launch', async () => (await claimsOf('denied')).some(hasFailed));
  await startHop();
  // As Karpenter itself does after some minutes.
  const [{ metadata: first }] = await claimsOf('denied');
  await sandbox.remove(`${world.claims('v1')}/${first.name}`);
  await sandbox.waitFor('another', async () =>
    (await claimsOf('denied')).some((claim) => hasFailed(claim) && claim.metadata.uid !== first.uid),
  );

  expect(stepOf(await endSoak('Succeeded'), 'Soak').message).toContain('could not launch before');
});

test('a claim that cannot launch keeps Karpenter from ordering a node for the probe', async () => {
  const { sandbox } = scene;
  await sandbox.aws.setFaults({ launchErrors: [{ code: 'UnauthorizedOperation', pool: 'denied' }] });
  await addPool('denied');
  await askForNode('denied');
  await sandbox.waitFor('a failed launch', async () => (await claimsOf('denied')).some(hasFailed));
  await startHop({ provisioning: true, soak: '0s', timeout: '60s' });

  expect(stepOf(await upgrade.reach('Succeeded'), 'Probe').message).toMatch(
    /became Ready.*operator made its NodeClaim/,
  );
  expect(await claimsOf('denied')).toHaveLength(1);
});

test('an error of EC2 that goes away', async () => {
  const { sandbox } = scene;
  await startHop({ failAfter: '5m' });
  await sandbox.aws.setFaults({ launchErrors: [{ code: 'InternalError' }] });
  await askForNode('default');
  await upgrade.until('the soak to see it', ({ message }) => message.includes('InternalError'));
  await sandbox.aws.clearFaults();

  await endSoak('Succeeded');
});

test('a pool with a mistyped class that is added during the hop', async () => {
  await startHop();
  await addPool('typo', { nodeClass: 'defualt' });

  expect(stepOf(await endSoak('Succeeded', { timeout: '20s' }), 'Soak').message).toContain('NodePool typo');
});

test('a probe node that is slow to terminate', async () => {
  await scene.sandbox.aws.setFaults({ terminationsStall: true });
  await startHop({ provisioning: true, soak: '0s' });
  await upgrade.until('the removal', ({ message }) => message.includes('has not removed'));
  await upgrade.edit({ verify: { timeout: '10s' } });
  await upgrade.until('the probe to end', (status) => /Done|Failed|Succeeded/.test(stepOf(status, 'Probe').state));
  await upgrade.edit({ verify: { timeout: '5m' } });
  await scene.sandbox.aws.clearFaults();

  expect(stepOf(await upgrade.reach('Succeeded'), 'Probe').message).toMatch(/became Ready.*still/);
});

test('launches that keep failing roll the hop back, and a mistyped pool does not fail the rollback', async () => {
  await startHop();
  await addPool('typo', { nodeClass: 'defualt' });
  await scene.sandbox.aws.setFaults({ launchErrors: [{ code: 'InvalidAMIID.NotFound' }] });
  for (let count = 0; count < 4; count++) await askForNode('default');
  await scene.sandbox.waitFor('a failed launch', async () => (await claimsOf('default')).some(hasFailed));
  const status = await endSoak('RolledBack', { timeout: '60s' });

  expect(conditionOf(status, 'Stalled').reason).toBe('LaunchFailed');
  expect(status.message).toMatch(/NodePool default.*AMINotFound/s);
});

test('an AMI release under @latest neither fails the hop nor keeps nodes held', async () => {
  const { sandbox } = scene;
  await startHop();
  await sandbox.aws.releaseImage('v20990101', { createdAt: new Date().toISOString() });
  await sandbox.waitFor('drift', async () => JSON.stringify(await claimsOf('default')).includes('AMIDrift'));

  await endSoak('Succeeded');
  expect(await world.heldNodes(sandbox)).toEqual([]);
});
