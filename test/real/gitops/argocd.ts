// Argo CD's own repo server and application controller, against the sandbox.
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { gitOpsTools } from '../../../scripts/toolchain.js';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { collectionOf, openCrd, ownerCrd } from '../../support/owner-crds.ts';
import type { Status as Json } from '../../support/upgrade.ts';
import type { GitOpsScene, Tool } from './scene.ts';
import { freePort, startProgram } from './servers.ts';

export const APPLICATIONS = collectionOf('Application', 'argocd');
const API_VERSION = 'argoproj.io/v1alpha1';

export function application(name: string, namespace: string, spec: object, syncOptions?: string[]) {
  return {
    apiVersion: API_VERSION,
    kind: 'Application',
    metadata: { name, namespace: 'argocd' },
    spec: {
      project: 'default',
      destination: { server: 'https://kubernetes.default.svc', namespace },
      ...spec,
      syncPolicy: { automated: { prune: true, selfHeal: true }, syncOptions },
    },
  };
}

async function install({ sandbox }: GitOpsScene) {
  const metadata = (name: string) => ({ name, namespace: 'argocd', labels: { 'app.kubernetes.io/part-of': 'argocd' } });
  const anything = [{ group: '*', kind: '*' }];
  const project = {
    sourceRepos: ['*'],
    destinations: [{ server: '*', namespace: '*' }],
    clusterResourceWhitelist: anything,
  };
  // Both are among the defaults of its own ConfigMap.
  const data = {
    'resource.customizations.ignoreResourceUpdates.all': 'jsonPointers: [/status]',
    'resource.exclusions': `[{ apiGroups: ['*'], kinds: [Lease, Endpoints, EndpointSlice] }]`,
  };
  await sandbox.apply([
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'argocd' } },
    ownerCrd('Application'),
    openCrd(API_VERSION, 'AppProject', 'appprojects'),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: metadata('argocd-cm'), data },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: metadata('argocd-secret'),
      stringData: { 'server.secretkey': 'test' },
    },
    { apiVersion: API_VERSION, kind: 'AppProject', metadata: metadata('default'), spec: project },
  ]);
  const patch = join(PROJECT_ROOT, 'deploy/argocd/argocd-cm-patch.yaml');
  await sandbox.kubectl('--namespace=argocd', 'patch', 'configmap', 'argocd-cm', '--type=merge', '--patch-file', patch);
}

async function startPrograms({ sandbox, onStop, env: { SSL_CERT_FILE } }: GitOpsScene) {
  const home = join(sandbox.dir, 'argocd');
  mkdirSync(home);
  // Its image has a script of this name, which prints a commit's signature. These commits have none.
  writeFileSync(join(home, 'git-verify-wrapper.sh'), '#!/bin/sh\n', { mode: 0o755 });
  const bin = gitOpsTools(PROJECT_ROOT).argocd;
  const env = {
    ...{ PATH: [home, bin, '/usr/bin', '/bin'].join(delimiter), HOME: home, TMPDIR: home, GOGC: '300' },
    ...{ KUBECONFIG: sandbox.env.KUBECONFIG, ARGOCD_FAKE_IN_CLUSTER: 'true', ARGOCD_GPG_ENABLED: 'false' },
    ...{ ARGOCD_ASK_PASS_SOCK: join(home, 'ask.sock'), AWS_EC2_METADATA_DISABLED: 'true', SSL_CERT_FILE },
  };
  const start = (name: string, program: string, args: string[]) => {
    const options = { cwd: home, env: { ...env, ARGOCD_BINARY_NAME: name } };
    onStop(startProgram(program, args, join(sandbox.dir, 'logs', `${name}.log`), options).stop);
  };
  const [redis, repos] = [await freePort(), await freePort()];
  const shared = async () => [`--redis=127.0.0.1:${redis}`, `--metrics-port=${await freePort()}`, '--logformat=text'];
  start('redis', join(bin, 'redis-server'), ['--bind', '127.0.0.1', '--port', String(redis), '--save', '']);
  start('argocd-repo-server', process.env.REAL_ARGOCD!, [
    ...(await shared()),
    ...['--address=127.0.0.1', '--metrics-address=127.0.0.1', `--port=${repos}`, '--disable-tls', '--client-ca-path='],
  ]);
  start('argocd-application-controller', process.env.REAL_ARGOCD!, [
    ...(await shared()),
    ...['--namespace=argocd', `--repo-server=127.0.0.1:${repos}`, '--repo-server-plaintext'],
    ...['--persist-resource-health', '--repo-server-timeout-seconds=180'],
  ]);
  await sandbox.waitFor('the repo server', () => fetch(`http://127.0.0.1:${repos}`).catch(isListening));
}

/** It speaks only gRPC, so any other failure than a refusal shows that it is up. */
const isListening = (error: Json) => error.cause?.code !== 'ECONNREFUSED';

function faultOf({ metadata, spec, status = {}, operation }: Json, commit: string): string[] {
  const { sync = {}, operationState = {}, conditions = [], resources = [] } = status;
  const fromGit = (spec.sources ?? [spec.source]).some(({ chart }: Json) => !chart);
  const isCurrent = !fromGit || (sync.revisions ?? [sync.revision]).includes(commit);
  if (sync.status === 'Synced' && isCurrent && !operation && !/Failed|Error/.test(operationState.phase)) return [];
  const behind = resources.filter((one: Json) => one.status !== 'Synced').map((one: Json) => `${one.kind} ${one.name}`);
  return [`${metadata.name}: ${sync.status} ${JSON.stringify([behind, operationState.message, conditions])}`];
}

/** An Application of Applications takes over what the folder apps/ declares. */
export async function startArgoCd(scene: GitOpsScene, names: string[]): Promise<Tool> {
  const { sandbox, repository } = scene;
  await install(scene);
  await startPrograms(scene);
  const source = { repoURL: repository.url, targetRevision: 'main', path: 'apps' };
  await sandbox.apply(application('root', 'argocd', { source }));
  // An install that is adopted may read Synced, and has Argo CD's marks only after a sync.
  for (const name of names) {
    const path = `${APPLICATIONS}/${name}`;
    await sandbox.waitFor(
      `a sync of ${name}`,
      async () => {
        const { status, operation, spec } = await sandbox.get(path);
        const sync = { syncOptions: spec.syncPolicy.syncOptions };
        if (status.sync.status === 'Synced' && !status.operationState && !operation)
          await sandbox.patch(path, { operation: { sync } });
        if (status.operationState?.phase === 'Succeeded') return true;
        throw new Error(JSON.stringify([status.conditions, status.operationState?.message]));
      },
      { intervalMs: 1000, timeoutMs: 300_000 },
    );
  }
  const annotations = { 'argocd.argoproj.io/refresh': 'normal' };
  return {
    async refresh() {
      for (const { metadata } of await sandbox.list(APPLICATIONS))
        await sandbox.patch(`${APPLICATIONS}/${metadata.name}`, { metadata: { annotations } });
    },
    faults: async (commit) => (await sandbox.list(APPLICATIONS)).flatMap((one) => faultOf(one, commit)),
  };
}
