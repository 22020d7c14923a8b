import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Container, V1Pod, V1ServiceAccount } from '@kubernetes/client-node';
import type { Api } from '../cluster/api.ts';
import type { ApiAccess, Cloud, ContainerSetup, RunningContainer } from '../contracts.ts';
import { resolveEnv } from './container-env.ts';
import { mountedFilesOf } from './container-files.ts';

const TOKEN_SECONDS = 365 * 24 * 3600;

export interface RuntimeOptions {
  api: Api;
  access: ApiAccess;
  cloud: Cloud;
  logs: string;
  /** The release that an image holds, or undefined when it cannot be pulled. */
  registry(image: string): string | undefined;
  /** What a Karpenter image runs. Anything that honours the contract fits, a real controller's binary too. */
  startProgram(setup: ContainerSetup): Promise<RunningContainer>;
}

/** Any repository may hold the image, so a container is known by a variable that every Karpenter chart sets. */
export function isKarpenter({ image, env }: V1Container): boolean {
  return Boolean(env?.some(({ name }) => name === 'KARPENTER_SERVICE') || image?.includes('karpenter/controller'));
}

/** Gives a Karpenter container what a kubelet and EKS would, and starts its program. */
export class KarpenterRuntime {
  readonly #options: RuntimeOptions;
  /** Releases whose program exits at once. */
  readonly crashing = new Set<string>();

  constructor(options: RuntimeOptions) {
    this.#options = options;
  }

  versionOf(image: string): string | undefined {
    return this.#options.registry(image);
  }

  async prepare(pod: V1Pod, container: V1Container, version: string): Promise<ContainerSetup> {
    const { api, access, cloud, logs } = this.#options;
    const { name: podName = '', namespace = '', uid } = pod.metadata ?? {};
    const serviceAccount = pod.spec?.serviceAccountName ?? 'default';
    const accountPath = `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}`;
    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: podName, uid };
    const [env, account, { status }] = await Promise.all([
      resolveEnv(api, pod, container),
      api.send<V1ServiceAccount>('GET', accountPath),
      api.send<{ status: { token: string } }>('POST', `${accountPath}/token`, {
        body: { spec: { expirationSeconds: TOKEN_SECONDS, boundObjectRef } },
      }),
    ]);
    // Where both bind a role, EKS injects Pod Identity alone.
    const roleArn =
      cloud.podIdentityRole(namespace, serviceAccount) ?? account.metadata?.annotations?.['eks.amazonaws.com/role-arn'];
    const logFile = join(logs, `pod_${namespace}_${podName}.log`);
    const log = (line: string): void => appendFileSync(logFile, `${new Date().toISOString()} ${line}\n`);
    const podAccess = { ...access, token: status.token };
    const mountedFiles = (): Promise<Record<string, string>> => mountedFilesOf(api, pod, container);
    return { podName, namespace, serviceAccount, version, env, mountedFiles, api: podAccess, roleArn, cloud, log };
  }

  async start(setup: ContainerSetup): Promise<RunningContainer> {
    if (this.crashing.has(setup.version)) throw new Error(`panic: ${setup.version} was told to crash`);
    return this.#options.startProgram(setup);
  }
}
