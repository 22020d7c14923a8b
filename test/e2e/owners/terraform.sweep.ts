import { afterAll, expect, test } from '@jest/globals';
import { findInstaller } from '../../../scripts/toolchain.js';
import { describeWith } from '../../support/needs.ts';
import { commitEachChange } from '../../support/published-change.ts';
import { SPEC } from './handoff.ts';
import { expectInStep, startTerraformScene, type TerraformScene } from './terraform.ts';

let scene: TerraformScene;
afterAll(() => scene?.stop());

describeWith(findInstaller(), 'micromamba, to install OpenTofu')('under the real OpenTofu', () => {
  test('0.36.2 reaches 1.14 by edit and apply alone, in the commits that the plan names', async () => {
    scene = await startTerraformScene();
    const plan = JSON.parse((await scene.sandbox.cli(['plan', '--to', '1.14', '-o', 'json'])).stdout);
    expect(plan.commits.map(({ owner }) => owner)).toEqual(Array(6).fill('Terraform'));

    await scene.upgrade.apply(SPEC);
    const { status, changes } = await commitEachChange(scene, async () =>
      expect(await scene.editAndApply()).toEqual([]),
    );
    expect(`${status.phase}: ${status.message}`).toMatch(/^Succeeded/);
    expect(changes.map(({ id }) => id)).toEqual([
      '0.36.9-controller',
      '0.36.9-crds',
      '1.0.14-crds',
      '1.0.14-controller',
      '1.14.1-pools',
      '1.14.1-crds-controller',
    ]);
    expect(status.followUp.purpose).toBe('TidyUp');
    expect(scene.read('pools.tf')).toContain('import {');
    await scene.editAndApply();
    expect(scene.read('pools.tf')).not.toMatch(/import \{|removed \{/);
    await expectInStep(scene);
  }, 1_800_000);
});
