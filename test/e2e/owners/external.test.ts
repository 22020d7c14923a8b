import { expect, test } from '@jest/globals';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { operatorWrites } from '../../support/aws.ts';
import { commitEachChange, type PublishedChange } from '../../support/published-change.ts';
import { QUICK, scenePerTest } from '../../support/upgrade.ts';

const startScene = scenePerTest();

test('with IAM and the release in a pipeline, the run waits for each and writes neither', async () => {
  const scene = await startScene({ from: '1.2.8', stack: false, nodes: 1 });
  const { sandbox, upgrade } = scene;
  const external = { managedBy: 'External' };
  await upgrade.apply({ targetVersion: '1.3.3', aws: external, karpenter: external, ...QUICK });

  async function apply({ files }: PublishedChange) {
    const policy = files['iam-policy.json'];
    if (policy)
      return sandbox.aws.attachPolicy('demo-karpenter', await sandbox.aws.putPolicy('Added', JSON.parse(policy)));
    // The controller first, since the order is free. Helm changes nothing in the CRDs that it adopts, so the run does.
    for (const [chart, file] of Object.entries({ karpenter: 'values.yaml', 'karpenter-crd': 'crd-values.yaml' })) {
      const values = join(sandbox.dir, file);
      writeFileSync(values, files[file]!);
      const archive = join(sandbox.env.KARPENTER_UPGRADE_MIRROR!, '1.3.3', `${chart}.tgz`);
      await sandbox.helm(
        'upgrade',
        '--install',
        chart,
        archive,
        '-n',
        'karpenter',
        '-f',
        values,
        '--disable-openapi-validation',
      );
    }
  }

  const { status, changes } = await commitEachChange(scene, apply);
  expect([status.phase, status.currentVersion]).toEqual(['Succeeded', '1.3.3']);
  expect(changes.map(({ owner, summary }) => `${owner}: ${summary}`)).toEqual([
    expect.stringMatching(/^External: IAM role demo-karpenter is not ready.*ec2:DescribeCapacityReservations/),
    expect.stringContaining('External: Deploy the charts karpenter-crd 1.3.3 and karpenter 1.3.3'),
  ]);
  expect(operatorWrites(await sandbox.aws.calls())).toEqual([]);
  const records = await sandbox.list('/api/v1/namespaces/karpenter/secrets?labelSelector=owner%3Dhelm');
  expect(records.flatMap(({ metadata }) => Object.keys(metadata.labels))).not.toContainEqual(
    expect.stringContaining('karpenter-upgrade'),
  );
});
