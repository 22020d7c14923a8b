import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pThrottle from 'p-throttle';
import { messageOf, Problem } from '../../api/problem.ts';
import { chartVersionOf } from '../../karpenter/releases.ts';
import { runHelm } from '../helm/process.ts';
import {
  PUBLIC_REGISTRY,
  retryWhenThrottled,
  sha256,
  THROTTLED,
  trustedCertificates,
  unavailable,
  type Chart,
  type ChartName,
  type SourceSettings,
} from './settings.ts';

const PULL_TIMEOUT_MS = 120_000;
/** ECR Public's quota for those who do not sign in. */
const ANONYMOUS_PULLS = { limit: 1, interval: 1000, strict: true };

/** Failures that a retry does not fix, by what Helm prints. */
const REMEDIES: readonly [RegExp, string][] = [
  [/config file|config format/i, 'Point --registry-config at a valid Docker-style config.json'],
  [/x509|certificate/i, "Give the registry's CA with --ca-file"],
  [
    /unauthorized|denied|credential|\b40[13]\b(?![.:]\d)/i,
    'Give valid credentials with --registry-config. For a public registry, remove an expired login with `helm registry logout`',
  ],
  [/not found|unknown|unable to locate/i, 'Check the version, and that the registry holds this chart under that tag'],
];

export class ChartRegistry {
  readonly #settings: SourceSettings;
  readonly #url: string;
  readonly #folder: string;
  readonly #pacedHelm = pThrottle(ANONYMOUS_PULLS)(runHelm);

  constructor(settings: SourceSettings, cacheDir: string) {
    this.#settings = settings;
    this.#url = settings.chartRegistry ?? PUBLIC_REGISTRY;
    // Two registries may hold different charts under one tag.
    this.#folder = resolve(cacheDir, 'charts', sha256(this.#url).slice(0, 16));
  }

  async chart(name: ChartName, version: string, signal?: AbortSignal): Promise<Chart> {
    const path = join(this.#folder, `${name}-${version}.tgz`);
    try {
      if (!existsSync(path)) await this.#pull(name, version, path, signal);
      return { path, digest: `sha256:${sha256(await readFile(path))}` };
    } catch (error) {
      signal?.throwIfAborted();
      throw explain(`Chart ${this.#url}/${name}:${chartVersionOf(version)}`, error);
    }
  }

  async #pull(name: ChartName, version: string, path: string, signal?: AbortSignal): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const scratch = await mkdtemp(join(this.#folder, 'pull-'));
    try {
      const what = [`${this.#url}/${name}`, `--version=${chartVersionOf(version)}`, `--destination=${scratch}`];
      const args = ['pull', ...what, ...(await this.#accessFlags(scratch))];
      const helm = this.#settings.registryConfig ? runHelm : this.#pacedHelm;
      await retryWhenThrottled(() => helm(args, { signal, timeoutMs: PULL_TIMEOUT_MS }), signal);
      const pulled = (await readdir(scratch)).find((file) => file.endsWith('.tgz'));
      if (!pulled) throw new Error('helm pull wrote no chart');
      await rename(join(scratch, pulled), path);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  async #accessFlags(scratch: string): Promise<string[]> {
    const { registryConfig, caFile } = this.#settings;
    // Helm would pull anonymously, and the error would blame the registry.
    if (registryConfig && !existsSync(registryConfig)) {
      const remedy = 'Point --registry-config at a Docker-style config.json';
      throw unavailable(`Registry config ${registryConfig}`, 'it does not exist', remedy);
    }
    const flags = registryConfig ? [`--registry-config=${registryConfig}`] : [];
    if (!caFile) return flags;
    const bundle = join(scratch, 'ca.pem');
    await writeFile(bundle, await trustedCertificates(caFile));
    return [...flags, `--ca-file=${bundle}`];
  }
}

function explain(object: string, error: unknown): Problem {
  if (error instanceof Problem) {
    const { object: culprit, cause, remedy, transient } = error.details;
    return unavailable(culprit, cause, remedy, transient);
  }
  const cause = messageOf(error);
  if (THROTTLED.test(cause)) {
    return unavailable(object, cause, 'Sign in with --registry-config for a higher quota, or use --mirror', true);
  }
  const remedy = REMEDIES.find(([pattern]) => pattern.test(cause))?.[1];
  if (remedy) return unavailable(object, cause, remedy);
  return unavailable(object, cause, 'Check the network path to the registry and HTTPS_PROXY, or use --mirror', true);
}
