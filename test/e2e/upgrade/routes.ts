// One whole run for each kind of cluster. CI takes a sample of these, and the sweep takes all.
import { expect, test } from '@jest/globals';
import type { SandboxRequest } from '../../sandbox/options.ts';
import { scenePerTest } from '../../support/upgrade.ts';
import { expectCleanV1, expectPoolsToTakeAnApply, releaseValues } from './world.ts';

interface RouteCase {
  sandbox: SandboxRequest;
  target: string;
  route: string[];
  inCi?: boolean;
}

export const ROUTE_CASES: RouteCase[] = [
  {
    sandbox: { from: '0.33.0', namespace: 'kube-system', identity: 'pod-identity', partition: 'aws-cn' },
    target: '1.3',
    route: ['0.33.12', '1.0.14', '1.3.8'],
    inCi: true,
  },
  {
    sandbox: { from: '0.37.0', namespace: 'scaling', releaseName: 'nodes', partition: 'aws-us-gov' },
    target: 'v1.0',
    route: ['0.37.8', '1.0.14'],
  },
  { sandbox: { from: '0.33.0' }, target: '1.0', route: ['0.33.12', '1.0.14'] },
  { sandbox: { from: '0.34.0', namespace: 'kube-system' }, target: '1.0', route: ['0.34.13', '1.0.14'] },
  { sandbox: { from: '0.35.0', identity: 'pod-identity' }, target: '1.0', route: ['0.35.12', '1.0.14'] },
  {
    sandbox: { from: '0.36.2', clusterName: `long-${'n'.repeat(38)}` },
    target: '1.14',
    route: ['0.36.9', '1.0.14', '1.14.1'],
  },
  { sandbox: { from: '0.37.8' }, target: '1.0.9', route: ['1.0.9'] },
  { sandbox: { from: '1.0.0' }, target: '1.1', route: ['1.0.14', '1.1.10'] },
  { sandbox: { from: '1.5.0' }, target: '1.14', route: ['1.14.1'] },
];

const USER_VALUES = {
  podLabels: { team: 'platform' },
  controller: { env: [{ name: 'TEAM_SETTING', value: 'kept' }] },
  settings: { batchMaxDuration: '7s' },
};

/** With KARPENTER_UPGRADE_TEST_MIRROR=DIR, these run on the charts in that mirror. */
export function testRoutes(cases: RouteCase[]) {
  const startScene = scenePerTest();
  test.each(cases)(
    '$sandbox to $target keeps every node, pod and value',
    async ({ sandbox: request, target, route }) => {
      const mirror = process.env.KARPENTER_UPGRADE_TEST_MIRROR;
      const { sandbox, upgrade } = await startScene({ ...request, values: USER_VALUES, mirror });
      const before = await sandbox.fleet();

      await upgrade.apply({ targetVersion: target, verify: { soak: '1s' } });
      const status = await upgrade.reach('Succeeded');

      expect(status).toMatchObject({ route, currentVersion: route.at(-1), fromVersion: request.from });
      expect(await sandbox.fleet()).toEqual(before);
      expect(await releaseValues(sandbox)).toMatchObject(USER_VALUES);
      await expectCleanV1(sandbox, route.at(-1)!);
      await expectPoolsToTakeAnApply(sandbox);
    },
  );
}
