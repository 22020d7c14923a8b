// The tests' way into a sandbox. docs/development/sandbox.md describes it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { Api } from '../sandbox/cluster/api.ts';
import { readAudit } from '../sandbox/cluster/audit.ts';
import { ETCD_URL } from '../sandbox/cluster/control-plane.ts';
import { connectControls } from '../sandbox/control.ts';
import { environmentOf } from '../sandbox/environment.ts';
import { down, up } from '../sandbox/launch.ts';
import { layoutOf } from '../sandbox/layout.ts';
import { parseOptions, type SandboxRequest } from '../sandbox/options.ts';
import { outputOf, run } from '../sandbox/programs.ts';
import { waitFor } from '../sandbox/wait.ts';
import { awsControl } from './aws.ts';

export { OPERATOR_USER, startOperator } from './operator.ts';
export { waitFor };

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;
export type Sandbox = Awaited<ReturnType<typeof startSandbox>>;

/** etcd and the API server alone: no controllers, no nodes, no AWS. */
export async function startControlPlane({ kubernetes }: Pick<SandboxRequest, 'kubernetes'> = {}) {
  return (await start({ kubernetes, controlPlaneOnly: true })).cluster;
}

/** What `npm run sandbox -- up` starts. It stops by itself when the test process ends. */
export async function startSandbox(request: SandboxRequest = {}) {
  const { cluster, controls, roleArn } = await start(request);
  const identities = async (path: string) =>
    (await cluster.list(path)).map(({ metadata }) => `${metadata.name} ${metadata.uid}`).sort();
  return {
    ...cluster,
    ...controls,
    roleArn,
    aws: awsControl(cluster.env.AWS_ENDPOINT_URL!),
    /** Equal before and after, if no node, workload pod or instance was replaced. */
    fleet: async () => ({
      nodes: await identities('/api/v1/nodes'),
      pods: await identities('/api/v1/namespaces/default/pods?labelSelector=app%3Dworkload'),
      instances: (await controls.instances()).map(({ id }) => id).sort(),
    }),
  };
}

async function start(request: SandboxRequest) {
  const options = parseOptions(request);
  const layout = layoutOf(mkdtempSync(join(tmpdir(), 'sandbox-')));
  const info = await up(layout.dir, { options, outliveCaller: false });
  const env = environmentOf(layout, info.variables);
  const api = new Api(info.api);
  const controls = connectControls(info.control);
  const cluster = {
    dir: layout.dir,
    options,
    env,
    /** The administrator's address, CA and token. */
    api: info.api,
    ...objectAccess(api),
    kubectl: (...args: string[]) => outputOf('kubectl', args, { env }),
    helm: (...args: string[]) => outputOf('helm', args, { env }),
    cli: (args: string[], more: { stdin?: string; env?: object } = {}) =>
      run('karpenter-upgrade', args, { stdin: more.stdin, env: { ...env, ...more.env } }),
    /** Custom objects as etcd holds them, under a prefix such as `karpenter.sh/nodeclaims`. */
    stored: async (prefix: string) => {
      const args = [`--endpoints=${ETCD_URL}`, 'get', `/registry/${prefix}/`, '--prefix', '--print-value-only'];
      const values = await outputOf('etcdctl', args, { env, cwd: layout.run });
      return values.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
    },
    audit: (filter?: { reads?: boolean }) => readAudit(layout.audit, filter),
    waitFor,
    restartApiServer: controls.restartApiServer,
    setKubernetes: controls.setKubernetes,
    async stop() {
      api.close();
      await down(layout.dir);
      if (!process.env.SANDBOX_KEEP_LOGS) rmSync(layout.dir, { recursive: true, force: true });
    },
  };
  return { cluster, controls, roleArn: info.roleArn };
}

type Json = ReturnType<typeof JSON.parse>;

/** These take the API server's own paths and start no program, so polling with them is cheap. */
function objectAccess(api: Api) {
  const applyOne = async (object: Json) => {
    const applied = await api.apply(object, 'test');
    if (object.kind === 'CustomResourceDefinition') await served(api, applied);
    return applied;
  };
  return {
    get: (path: string) => api.get<Json>(path),
    list: (path: string) => api.list<Json>(path),
    post: (path: string, body: object) => api.send<Json>('POST', path, { body }),
    patch: (path: string, body: unknown, type?: 'merge' | 'strategic-merge' | 'json') =>
      api.patch<Json>(path, body, type),
    remove: (path: string) => api.remove(path),
    /** Applies an object, a list of them or YAML text, server-side, and resolves with the last one as stored. */
    async apply(input: string | object) {
      const objects = typeof input === 'string' ? parseAllDocuments(input).map((one) => one.toJS()) : [input].flat();
      let last: Json;
      for (const object of objects.filter(Boolean)) last = await applyOne(object);
      return last;
    },
  };
}

function served(api: Api, { spec }: Json) {
  const version = spec.versions.find((one: Json) => one.served).name;
  return waitFor(`${spec.names.plural} to be served`, async () =>
    (await api.get<Json>(`/apis/${spec.group}/${version}`))?.resources.some(
      ({ name }: Json) => name === spec.names.plural,
    ),
  );
}
