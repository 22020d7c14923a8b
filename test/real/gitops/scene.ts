// An upgrade in which the command opens the pull requests, and the test only merges them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { parseAllDocuments, stringify } from 'yaml';
import { gitOpsTools } from '../../../scripts/toolchain.js';
import { writeKubeconfig } from '../../sandbox/cluster/kubeconfig.ts';
import { installValues } from '../../sandbox/install/values.ts';
import { gettingStartedObjects } from '../../sandbox/karpenter/defaults.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import type { SandboxRequest } from '../../sandbox/options.ts';
import { outputOf } from '../../sandbox/programs.ts';
import { upstreamPath } from '../../sandbox/upstream.ts';
import type { Files } from '../../support/checkouts.ts';
import { gitEnvironment, pushedCheckout } from '../../support/git-host.ts';
import { describeWith } from '../../support/needs.ts';
import { CRDS } from '../../support/runbook.ts';
import type { Sandbox } from '../../support/sandbox.ts';
import { startScene, type Status as Json } from '../../support/upgrade.ts';
import { REAL } from '../folders.ts';
import { startGitea, type Gitea } from './servers.ts';

export const SECRET_VALUE = 'hunter2-of-the-cluster';
export const RUN_TIMEOUT_MS = 30 * 60_000;
const STALL_MS = 5 * 60_000;

export const yamlOf = (...documents: object[]) =>
  documents.map((one) => stringify(one, { aliasDuplicateObjects: false })).join('---\n');

/** The tools bind some ports on every interface. A run outside a network of its own only installs what they need. */
export function describeWithTool(variable: string) {
  const isGiven = process.env[variable] && upstreamPath('flux');
  if (isGiven) gitOpsTools(PROJECT_ROOT);
  const isIsolated = Object.keys(networkInterfaces()).join() === 'lo';
  return describeWith(isGiven && isIsolated, `${variable}, the published CRDs, and a network with only loopback`);
}

export interface Tool {
  /** What a webhook of the Git host would cause. */
  refresh(): Promise<unknown>;
  /** Empty once all of that commit is applied. */
  faults(commit: string): Promise<string[]>;
}

export type GitOpsScene = Awaited<ReturnType<ReturnType<typeof gitOpsScenes>>>;

/** One Gitea serves the file. Each test has a cluster and a repository of its own. */
export function gitOpsScenes() {
  let gitea: Gitea;
  let count = 0;
  const stops: (() => unknown)[] = [];
  beforeAll(async () => void (gitea = await startGitea(gitOpsTools(PROJECT_ROOT).gitea)));
  afterAll(() => gitea?.stop());
  afterEach(async () => {
    for (const stop of stops.splice(0).reverse()) await stop();
  });

  return async (request: SandboxRequest) => {
    const scene = await startScene({ nodes: 1, mirror: REAL.mirror, ...request });
    stops.push(scene.stop);
    const { sandbox } = scene;
    const repository = await gitea.createRepository(`platform-${++count}`);
    const env: Record<string, string> = {
      ...sandbox.env,
      ...gitEnvironment(sandbox.dir),
      PATH: sandbox.env.PATH,
      GITEA_TOKEN: gitea.token,
    };
    return {
      ...{ ...scene, repository, env },
      values: installValues(sandbox.options, { endpoint: '', roleArn: sandbox.roleArn }),
      reader: await readerOf(sandbox),
      onStop: (stop: () => unknown) => stops.push(stop),
      push: (files: Files) => pushedCheckout(join(sandbox.dir, 'checkout'), repository.pushUrl, files, env),
    };
  };
}

/** The guide's pool and class, and on v1beta1 a second pair whose pool has kubelet settings. */
export function poolFiles(version: string): Files {
  const [nodeClass, pool] = gettingStartedObjects(version, 'demo') as Json[];
  const files = { 'pools/default.yaml': `# The pool for everything else.\n${yamlOf(nodeClass, pool)}` };
  if (!version.startsWith('0.')) return files;
  const tuned = structuredClone({ ...pool, metadata: { name: 'tuned' } });
  tuned.spec.template.spec.kubelet = { maxPods: 42 };
  tuned.spec.template.spec.nodeClassRef.name = 'tuned';
  return { ...files, 'pools/tuned.yaml': yamlOf({ ...nodeClass, metadata: { name: 'tuned' } }, tuned) };
}

export async function settle({ sandbox, repository, env }: GitOpsScene, tool: Tool) {
  const { git } = checkoutOf({ sandbox, env });
  const [commit] = (await git('ls-remote', repository.url, 'main')).split('\t');
  const check = async () => {
    const faults = await tool.faults(commit);
    if (faults.length > 0) throw new Error(faults.join('\n'));
    return true;
  };
  await sandbox.waitFor('the tool to have applied Git', check, { intervalMs: 1000, timeoutMs: STALL_MS });
}

function checkoutOf({ sandbox, env }: Pick<GitOpsScene, 'sandbox' | 'env'>) {
  const dir = join(sandbox.dir, 'checkout');
  return { dir, git: (...args: string[]) => outputOf('git', args, { env, cwd: dir }) };
}

/** A kubeconfig with only the rights of deploy/repository/rbac.yaml. */
async function readerOf(sandbox: Sandbox) {
  const account = { kind: 'ServiceAccount', name: 'edit', namespace: 'karpenter-upgrade' };
  const objects = parseAllDocuments(readFileSync(join(PROJECT_ROOT, 'deploy/repository/rbac.yaml'), 'utf8'))
    .map((one) => one.toJS())
    .map((one) => ({ ...one, subjects: one.subjects && [account] }));
  const { kind, ...metadata } = account;
  await sandbox.apply([{ apiVersion: 'v1', kind, metadata }, ...objects]);
  const path = `/api/v1/namespaces/${account.namespace}/serviceaccounts/${account.name}/token`;
  const { status } = await sandbox.post(path, { spec: { expirationSeconds: 7200 } });
  const kubeconfig = join(sandbox.dir, 'edit.kubeconfig');
  writeKubeconfig(kubeconfig, { ...sandbox.api, token: status.token });
  return kubeconfig;
}

/** Starts `edit --follow`. `mergeUntil` merges what it opens, until the test passes or the command has ended. */
export function startFollowing(scene: GitOpsScene, tool: Tool, flags = ['--follow']) {
  const { repository, upgrade, env } = scene;
  const args = ['edit', '--pull-request', ...flags, '--git-host=gitea', `--kubeconfig=${scene.reader}`];
  const child = spawn('karpenter-upgrade', args, { env, cwd: checkoutOf(scene).dir });
  const ended = once(child, 'close');
  scene.onStop(() => (child.kill('SIGKILL'), ended));
  const command = { output: '', code: () => child.exitCode, mergeUntil };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (command.output += text));

  async function mergeUntil(test: (status: Json) => unknown = () => false) {
    for (let [seen, seenAt] = ['', 0]; ; await sleep(1000)) {
      const hasEnded = child.exitCode !== null;
      for (const { number } of await repository.pulls()) await repository.merge(number).then(tool.refresh);
      const { status } = await upgrade.read();
      if (hasEnded || test(status)) return status;
      const now = `${status.phase} ${status.currentStep}: ${status.message}`;
      if (now !== seen && process.env.VERBOSE) process.stderr.write(`${now}\n`);
      if (now !== seen) [seen, seenAt] = [now, Date.now()];
      if (Date.now() - seenAt > STALL_MS)
        throw new Error([`Stalled at ${now}`, command.output, ...(await tool.faults(''))].join('\n'));
    }
  }
  return command;
}

/** Resolves with the change of each pull request, as its branch names it. */
export async function expectUpgraded(
  scene: GitOpsScene,
  tool: Tool,
  { command, fleet }: { command: ReturnType<typeof startFollowing>; fleet: object },
) {
  const { sandbox, repository, env } = scene;
  const status = await command.mergeUntil();
  const pulls = await repository.pulls('all');
  const { git } = checkoutOf(scene);
  await git('pull', 'origin', 'main');
  const history = await git('log', '--patch', '--reverse');
  const texts = pulls.map(({ title, body }) => `${title}\n${body}`).join('\n\n');
  if (process.env.VERBOSE) process.stderr.write([command.output, texts, history].join('\n'));

  expect([status.phase, command.code(), command.output]).toEqual(['Succeeded', 0, expect.stringMatching(/Succeeded/)]);
  await settle(scene, tool);
  const deployment = await sandbox.get('/apis/apps/v1/namespaces/karpenter/deployments/karpenter');
  expect(deployment.spec.template.spec.containers[0].image).toContain(':1.14.1');
  expect(await sandbox.fleet()).toEqual(fleet);
  const crd = await sandbox.get(`${CRDS}/nodeclaims.karpenter.sh`);
  expect([crd.status.storedVersions, crd.spec.conversion]).toEqual([['v1'], { strategy: 'None' }]);
  if (sandbox.options.from.startsWith('0.')) {
    const { spec } = await sandbox.get('/apis/karpenter.k8s.aws/v1/ec2nodeclasses/tuned');
    expect(spec.kubelet).toEqual({ maxPods: 42 });
  }
  expect(pulls.filter(({ merged }) => !merged)).toEqual([]);
  expect(texts + command.output).not.toMatch(/before you merge|Left for you/);
  expect(texts + command.output + history).not.toMatch(new RegExp(`${SECRET_VALUE}|${env.GITEA_TOKEN}`));
  const files = await git('grep', '-h', '', 'HEAD');
  expect(files).toContain('# The pool for everything else.');
  expect(files).not.toMatch(/v1beta1|webhook|karpenter-cert/i);
  return { branches: pulls.map(({ head }) => head.label.replace(/^karpenter-upgrade\/\w+-\d+-/, '')), deployment };
}
