import { afterAll, expect, test } from '@jest/globals';
import { findInstaller } from '../../../scripts/toolchain.js';
import { describeWith } from '../../support/needs.ts';
import { DEPLOYMENT, SPEC } from './handoff.ts';
import { expectInStep, startTerraformScene, type TerraformScene } from './terraform.ts';

let scene: TerraformScene;
afterAll(() => scene?.stop());

describeWith(findInstaller(), 'micromamba, to install OpenTofu')('under the real OpenTofu', () => {
  test('0.36.2 reaches 1.14 in place, and one edit then leaves the plan empty', async () => {
    scene = await startTerraformScene();
    const { sandbox, upgrade } = scene;
    await upgrade.apply({ ...SPEC, karpenter: { managedBy: 'Operator' } });
    const status = await upgrade.reach('Succeeded');
    expect(status.followUp).toMatchObject({ purpose: 'CatchUp', owner: 'Terraform' });
    expect(status.message).toContain('One commit is owed to Terraform');

    const pods = async () => (await sandbox.get(DEPLOYMENT)).spec.template;
    const before = await pods();
    expect(await scene.editAndApply()).toEqual([
      expect.stringMatching(/state rm kubernetes_manifest.class kubernetes_manifest.pool$/),
    ]);
    expect(await pods()).toEqual(before);
    await expectInStep(scene);
    // Any edit of the spec has the operator look at once.
    await upgrade.edit({ verify: { timeout: '11m' } });
    await upgrade.until('the commit to be paid', ({ followUp }) => !followUp);
  }, 900_000);
});
