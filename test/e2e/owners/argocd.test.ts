import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { commitEachChange, readChange } from '../../support/published-change.ts';
import { runbook } from '../../support/runbook.ts';
import { DEPLOYMENT, expectHandedOver, SPEC, startOwnedScene, stepsIn, type OwnedScene } from './handoff.ts';

// One cluster goes through these in order.
let scene: OwnedScene;
let planned: string[];
beforeAll(async () => void (scene = await startOwnedScene('Argo CD')));
afterAll(() => scene?.stop());

/** A blocked run looks again each minute, or at once when its spec changes. */
let nudges = 0;
const nudge = () => scene.upgrade.edit({ verify: { timeout: `${10 + ++nudges}m` } });
const declared = (version: string) =>
  scene.sandbox.waitFor(version, async () =>
    JSON.stringify((await scene.sandbox.get(DEPLOYMENT)).spec).includes(`:${version}@`),
  );

test('a dry run names each owner', async () => {
  await scene.upgrade.apply({ ...SPEC, dryRun: true });
  const status = await scene.upgrade.reach('Planned');
  planned = stepsIn(status);
  const { message } = status.findings.find(({ code }: { code: string }) => code === 'OwnedElsewhere');
  expect(message).toContain('the controller: Argo CD Application karpenter; the CRDs: Argo CD Application');
  expect(message).toMatch(/4 objects .*: Argo CD Application pools/);
});

test('a jump past a stop is reported at once, with the way out', async () => {
  await scene.upgrade.edit({ dryRun: false, approvedUpTo: '0.36' });
  await scene.upgrade.until('the first change', (status) => status.pendingChange);
  await scene.sandbox.patch('/apis/argoproj.io/v1alpha1/namespaces/gitops/applications/karpenter', {
    spec: { source: { targetRevision: '1.14.1', helm: { skipCrds: true } } },
  });
  const { message, findings } = await scene.upgrade.reach('Blocked');
  expect(findings[0].code).toBe('StopSkipped');
  expect(message).toMatch(
    /deployed Karpenter 1\.14\.1, but the route must stop at 0\.36\.9 first.*Set the chart to 0\.36\.9/,
  );
  await scene.owner.setVersion('0.36.2');
  await declared('0.36.2');
  await nudge();
});

test('so is a Git that goes back while the run waits between hops', async () => {
  const awaitsApproval = (status: { message: string }) => status.message.includes('needs approval');
  await commitEachChange(scene, scene.owner.commit, awaitsApproval);
  await scene.owner.setVersion('0.36.2');
  await declared('0.36.2');
  await nudge();
  expect((await scene.upgrade.reach('Blocked')).message).toMatch(
    /back to 0\.36\.2, after the run had verified 0\.36\.9/,
  );
  await scene.owner.setVersion('0.36.9');
  await scene.sandbox.waitFor('conversion', () => scene.sandbox.list('/apis/karpenter.sh/v1/nodepools'));
  await declared('0.36.9');
  await runbook(scene.sandbox).rolledOut();
});

test('0.36.2 reaches 1.14 by the published changes alone, in the steps of the dry run', async () => {
  await scene.upgrade.edit({ approvedUpTo: null });
  const { status, changes } = await commitEachChange(scene, scene.owner.commit);
  await expectHandedOver(scene, status);
  expect(stepsIn(status)).toEqual(planned);
  expect(changes.map(({ id }) => id)).toEqual([
    '1.0.14-crds',
    '1.0.14-controller',
    '1.14.1-pools',
    '1.14.1-crds-controller',
  ]);
  expect(status.followUp.purpose).toBe('TidyUp');
  await scene.owner.commit((await readChange(scene, status))!);
  for (const name of ['karpenter', 'karpenter-crd'])
    expect((await scene.owner.read(name)).spec).not.toHaveProperty('ignoreDifferences');
  await nudge();
  await scene.upgrade.until('nothing to be left', ({ followUp }) => !followUp);
  expect(await scene.sandbox.helm('list', '--all-namespaces', '--short')).toBe('');
});
