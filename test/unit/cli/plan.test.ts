import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Command } from 'commander';
import { typedOptions } from '../../../src/cli/invocation.ts';
import { readResourceFile } from '../../../src/cli/planning/resource-file.ts';
import { COMMANDS } from '../../../src/cli/program.ts';
import { define as defineStart } from '../../../src/cli/start.ts';
import { rightsBetween, stackChangesBetween } from '../../../src/features/aws/checks/templates.ts';
import { passesChange } from '../../../src/karpenter/iam/stock-templates.ts';
import { MANAGED_POLICY } from '../../../src/karpenter/iam/template.ts';
import { MINORS, newestOf } from '../../../src/karpenter/releases.ts';
import { templateFor } from '../../sandbox/aws/templates.ts';
import { miniatureMirror } from '../../sandbox/charts/index.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { run } from '../../sandbox/programs.ts';
import { upstreamPath } from '../../sandbox/upstream.ts';
import { startWebServer } from '../../support/loopback.ts';
import { describeWith } from '../../support/needs.ts';
import { scratchFolders } from '../../support/scratch.ts';

const newFolder = scratchFolders();
const HEAD = 'apiVersion: karpenter-upgrade.dev/v1alpha1\nkind: KarpenterUpgrade\nmetadata: {name: k}\n';

/** With no kubeconfig, no Helm and an empty cache. */
function cli(line: string, stdin?: string) {
  const env = { HOME: newFolder(), AWS_EC2_METADATA_DISABLED: 'true', AWS_ENDPOINT_URL: 'http://127.0.0.1:1' };
  return run(process.execPath, [join(PROJECT_ROOT, 'bin', 'karpenter-upgrade.js'), ...line.split(' ')], { env, stdin });
}

function read(text: string, target?: string) {
  const path = join(newFolder(), 'upgrade.yaml');
  writeFileSync(path, text);
  return readResourceFile(path, target);
}

test('plan --from needs no cluster, and fetches nothing', async () => {
  const requests: unknown[] = [];
  const server = await startWebServer((request, response) => response.end(String(requests.push(request.url))));
  const { code, stdout } = await cli(
    `plan --from 0.36.2 --to 1.14 -o json --template-url http://127.0.0.1:${server.port}`,
  );
  await server.stop();
  const { route, findings, steps, hops } = JSON.parse(stdout);
  expect([code, route, findings, requests]).toEqual([0, ['0.36.9', '1.0.14', '1.14.1'], [], []]);
  expect(Object.keys(steps[0]).sort()).toEqual(['description', 'hop', 'name', 'reversible', 'state']);
  expect(hops[2].rightsAdded).toBeUndefined();
});

test('with a mirror it also gives the IAM actions and the stack changes', async () => {
  const { stdout } = await cli(`plan --from 1.0.14 --to 1.14 --mirror ${(await miniatureMirror()).dir}`);
  expect(stdout).toMatch(/IAM +adds .*iam:ListInstanceProfiles[^]*Remove KarpenterControllerPolicy/);
});

test.each([
  ['--from 0.36.2 --to 1.14 --kubernetes 1.24', 2, 'KubernetesUnsupported'],
  ['--from 1.3.8 --to 0.31', 2, 'NoWayBack'],
  ['--from 1.3.8 --to 1.1', 2, 'Downgrade'],
  ['--from 1.14.1 --to 0.37 --approved-up-to 1.0', 2, 'Downgrade'],
  ['--from 1.3.8 --to 1.1 --accept-risk Downgrade', 0, 'Downgrade'],
])('plan %s exits %d, with JSON', async (line, exit, finding) => {
  const { code, stdout } = await cli(`plan ${line} -o json`);
  expect(code).toBe(exit);
  expect(JSON.parse(stdout).findings).toContainEqual(expect.objectContaining({ code: finding }));
});

test('with no cluster it still says which hop replaces the nodes', async () => {
  const { hops } = JSON.parse((await cli('plan --from 0.31.5 --to 0.37 -o json')).stdout);
  expect(hops.map(({ nodes }: { nodes?: { code: string }[] }) => nodes?.[0]?.code)).toEqual([
    'NodesReplaced',
    undefined,
  ]);
});

test('a suggested command repeats each option with its value', () => {
  const command = new Command();
  defineStart(command);
  const words = ['--to', '1.0', '--timeout', '2h'];
  command.parseOptions(words);
  expect(typedOptions(command, [])).toEqual(words);
});

test('options go over the resource', async () => {
  const resource = `${HEAD}spec: {targetVersion: "1.3", verify: {soak: 1h, provisioning: false}}`;
  const { stdout } = await cli('plan --from 1.1.10 -f - --to 1.2 --soak 5m', resource);
  expect(stdout).toMatch(/^Karpenter 1.1.10 to 1.2.8\n[^]*Watch for 5m/);
  expect(stdout).not.toContain('throwaway');
});

test.each([
  ['plan --from 0.36.2', 'give the target with --to'],
  ['plan --to newest', 'Give a minor such as 1.0'],
  ['plan --to 1.0 --kubernetes 1.29', 'goes with --from'],
  ['plan --to 1.0 --on-failure stop', 'Give one of Rollback, Hold'],
  ['plan --to 1.0', 'kubeconfig: None was found'],
])('%s is an error', async (line, message) => {
  expect(await cli(line)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
});

test.each([
  [`${HEAD}spec:\n  targetVersion: 1.10`, /upgrade.yaml:5: spec.targetVersion is a number. Put it in quotes/],
  [`${HEAD}spec:\n  targetVersion: "1.0"\n  dryrun: true`, /:6: spec.dryrun is not a known field.*dryRun/],
  [
    `${HEAD}spec:\n  targetVersion: "1.0"\n  windows:\n  - {schedule: "0 2 * * 6"}`,
    /:7: spec.windows\[0\].duration is missing/,
  ],
  [`${HEAD}spec:\n  targetVersion: "1.0"\n  verify: {soak: 5 min}`, /:6: spec.verify.soak is not valid. How long/],
  [`${HEAD}spec:\n  targetVersion: "1.0"\n  acceptRisks: Downgrade`, /spec.acceptRisks must be a list/],
  [`${HEAD}spec:\ntargetVersion: "1.0"`, /:5: targetVersion is not a known field. Indent it under spec/],
  [`${HEAD}spec: {targetVersion: "1.0", nodes: {maxUnavailable: "2"}}`, /maxUnavailable is not valid.*without quotes/],
  [`${HEAD}spec:`, /spec.targetVersion is missing/],
  [`${HEAD}spec: {}\n---\n${HEAD}`, /:6: a second KarpenterUpgrade/],
  [HEAD.replace('v1alpha1', 'v1'), /:1: apiVersion is missing or unknown/],
  ['kind: NodePool', /holds no KarpenterUpgrade/],
])('bad resource %# is refused with its line, field and remedy', async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

test('a resource is found among other objects, and only its Helm values keep a null', async () => {
  const text = `kind: Namespace\n---\n${HEAD}spec:\n  aws:\n  karpenter: {values: {affinity: null}}`;
  const spec = { targetVersion: '1.3', karpenter: { values: { affinity: null } } };
  expect(await read(text, '1.3')).toEqual({ name: 'k', spec });
});

test('the help of every command has an example of it', async () => {
  for (const name of [...Object.keys(COMMANDS), 'backup restore']) {
    expect((await cli(`${name} --help`)).stdout).toMatch(new RegExp(`\n\nExamples:\n  karpenter-upgrade ${name}\\b`));
  }
});

describeWith(upstreamPath('karpenter'), "Karpenter's published templates")('the history of the templates', () => {
  test('agrees with them, from each minor to the next', () => {
    const releases = MINORS.map(newestOf);
    for (const [index, to] of releases.slice(1).entries()) {
      const from = releases[index]!;
      const [before, after] = [templateFor(from).text, templateFor(to).text];
      const policies = stackChangesBetween(before, after).filter(({ type }) => type === MANAGED_POLICY);
      const seen = {
        addsRights: rightsBetween(before, after).rightsAdded.length > 0,
        addsPolicies: policies.some(({ action }) => action === 'Add'),
        removesPolicies: policies.some(({ action }) => action === 'Remove'),
      };
      const changes = Object.keys(seen) as (keyof typeof seen)[];
      const told = Object.fromEntries(changes.map((change) => [change, passesChange(change, from, to)]));
      expect({ to, ...told }).toEqual({ to, ...seen });
    }
  });
});
