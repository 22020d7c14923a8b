// 0.36.2 to 1.0 with three nodes: against the guide's commands, and against the time that no tool could save.
import { deepStrictEqual, match } from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installPackages } from '../../../scripts/toolchain.js';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { outputOf } from '../../sandbox/programs.ts';
import { controllerPolicyOf } from '../../support/runbook.ts';
import type { Sandbox } from '../../support/sandbox.ts';
import { watchRollouts } from '../probes/rollouts.ts';
import { secondsCovered, timeAws, timeHelm } from '../probes/spans.ts';
import { inSandbox, progress, secondsOf, showProfile, upgrade, withOperator, type Settings } from '../scene.ts';
import { ratioAtMost, seconds, type Row } from '../table.ts';

/** Either way of upgrading must end with 1.0 running, and every node still there. */
async function upgrading<T>(sandbox: Sandbox, work: () => Promise<T>): Promise<T> {
  const before = await sandbox.fleet();
  const result = await work();
  const { spec } = await sandbox.get('/apis/apps/v1/namespaces/karpenter/deployments/karpenter');
  match(spec.template.spec.containers[0].image, /:1\.0\.14/);
  deepStrictEqual(await sandbox.fleet(), before);
  return result;
}

async function timeRunbook(sandbox: Sandbox) {
  const POLICY_FILE = join(sandbox.dir, 'policy.json');
  writeFileSync(POLICY_FILE, JSON.stringify(controllerPolicyOf('1.0.14')));
  const PATH = [sandbox.env.PATH, installPackages(PROJECT_ROOT, 'awscli', ['awscli'])].join(delimiter);
  const env = { ...sandbox.env, PATH, POLICY_FILE, AWS_PAGER: '' };
  // A first call compiles the CLI's Python, which is no part of the guide.
  await outputOf('aws', ['sts', 'get-caller-identity'], { env });
  let output = '';
  const total = await secondsOf(async () => {
    output = await outputOf('bash', [join(import.meta.dirname, '..', 'runbook.sh')], { env });
  });
  const [start, end] = output.split(' ').map(Number);
  return { total, deploy: end! - start! };
}

async function timeOperator(sandbox: Sandbox) {
  const [helm, aws, rollouts] = [timeHelm(sandbox), await timeAws(sandbox), watchRollouts(sandbox)];
  return withOperator(sandbox, { env: { ...helm.env, ...aws.env } }, async (operator) => {
    const { start, end } = await upgrade(sandbox, { targetVersion: '1.0' }).finally(rollouts.stop);
    const parts = { Helm: helm.spans(), rollouts: rollouts.spans, AWS: await aws.spans() };
    const spans = Object.values(parts).flat();
    showProfile(operator, start, spans);
    return {
      total: (end - start) / 1000,
      inside: secondsCovered(spans),
      parts: Object.entries(parts).map(([name, part]) => `${name} ${seconds(secondsCovered(part))}`),
    };
  });
}

export async function runRows(settings: Settings): Promise<Row[]> {
  progress('The operator, from 0.36.2 to 1.0');
  const operator = await inSandbox(settings, (sandbox) => upgrading(sandbox, () => timeOperator(sandbox)));
  progress("The guide's commands, from 0.36.2 to 1.0");
  const guide = await inSandbox(settings, (sandbox) => upgrading(sandbox, () => timeRunbook(sandbox)));
  const withoutDeploy = guide.total - guide.deploy;
  return [
    {
      measure: '0.36.2 to 1.0, probe and soak off',
      baseline: `The guide as a script: ${seconds(guide.total)}`,
      ...ratioAtMost(0.5, operator.total, guide.total),
    },
    {
      measure: 'The same run',
      baseline: `The script less \`aws cloudformation deploy\`: ${seconds(withoutDeploy)}`,
      figure: ratioAtMost(0.5, operator.total, withoutDeploy).figure,
    },
    {
      measure: 'The same run',
      baseline: `Inside ${operator.parts.join(', ')}; with overlaps counted once: ${seconds(operator.inside)}`,
      ...ratioAtMost(1.3, operator.total, operator.inside),
    },
  ];
}
