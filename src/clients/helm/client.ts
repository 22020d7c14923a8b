import { Problem } from '../../api/problem.ts';
import { parseManifest, type ManifestObject } from '../../karpenter/manifest.ts';
import { hashOf, isObject, type JsonObject } from '../../lib/json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KubeSettings } from '../kube/connection.ts';
import { selectorOf } from '../kube/schemas.ts';
import { HelmFailure, runHelm } from './process.ts';
import { isPending, labelsFor, listRevisions, markFailed, type ReleaseRef, type RevisionMark } from './releases.ts';

interface RenderRequest {
  release: ReleaseRef;
  chart: { path: string; digest: string };
  values: JsonObject;
  /** The API server's full version, which charts may test. */
  kubernetes: string;
}

interface DeployRequest {
  release: ReleaseRef;
  chartPath: string;
  values: JsonObject;
  mark: RevisionMark;
}

// Helm gives no error codes, so its text is all there is to tell a temporary fault from a lasting one.
const TRANSIENT_FAULT =
  /unreachable|connection (refused|reset|lost)|\bEOF\b|time(d)? ?out|deadline exceeded|too many requests|internal ?error|error on the server|unable to handle|unavailable|has been modified|cannot be fulfilled|already exists|another operation|etcdserver|GOAWAY|broken pipe|closed network|stream error|was killed|server API/i;

export class HelmClient {
  private readonly kube: KubeClient;
  private readonly settings: KubeSettings;
  private readonly signal: AbortSignal | undefined;
  private readonly renders = new Map<string, ManifestObject[]>();
  private version: string | undefined;

  constructor(kube: KubeClient, settings: KubeSettings, signal?: AbortSignal) {
    this.kube = kube;
    this.settings = settings;
    this.signal = signal;
  }

  /** Needs no cluster. The result is cached and shared, so it must not be changed. */
  async render({ release, chart, values, kubernetes }: RenderRequest): Promise<ManifestObject[]> {
    const key = hashOf([release.namespace, release.name, chart.digest, values, kubernetes]);
    const cached = this.renders.get(key);
    if (cached) return cached;
    const flags = [`--namespace=${release.namespace}`, `--kube-version=${kubernetes}`, '--no-hooks', '--values=-'];
    // Later charts render their ServiceMonitor only where this API is served. Whoever uses a render checks that.
    flags.push('--api-versions=monitoring.coreos.com/v1');
    const objects = parseManifest(
      await this.run(['template', ...flags, '--', release.name, chart.path], release, values),
    );
    this.renders.set(key, objects);
    return objects;
  }

  forgetRenders(): void {
    this.renders.clear();
  }

  /**
   * Installs or upgrades with exactly these values. It never waits, since `--wait` passes with no pod ready, and never
   * uses `--atomic`, whose clean-up can delete a live controller. The only hook that Karpenter's charts ever had
   * patches the CRDs' conversion, which the run sets itself.
   */
  async deploy({ release, chartPath, values, mark }: DeployRequest): Promise<void> {
    const labels = labelsFor(mark, (await this.unlock(release)) + 1);
    const { kubeconfig, context } = this.settings;
    const flags = [
      ...['--install', '--reset-values', '--values=-', '--skip-crds', '--no-hooks', '--history-max=0'],
      // The API server validates anyway, and fetching its whole schema is most of Helm's time and memory.
      '--disable-openapi-validation',
      `--namespace=${release.namespace}`,
      `--labels=${selectorOf(labels)}`,
      ...(kubeconfig ? [`--kubeconfig=${kubeconfig}`] : []),
      ...(context ? [`--kube-context=${context}`] : []),
      // Helm 4 applies server-side by default, which conflicts with the fields that Karpenter itself writes.
      ...((await this.isHelm3()) ? [] : ['--server-side=false']),
    ];
    await this.run(['upgrade', ...flags, '--', release.name, chartPath], release, values);
  }

  /** Returns the newest revision's number, after repairing it if this operator left it pending. */
  private async unlock(release: ReleaseRef): Promise<number> {
    const [newest] = await listRevisions(this.kube, release);
    if (!newest || !isPending(newest)) return newest?.number ?? 0;
    if (!newest.mark) {
      throw new Problem({
        code: 'ReleaseBusy',
        object: formatRelease(release),
        cause: `Revision ${newest.number} is ${newest.status}, and someone else made it`,
        remedy: `Let it finish. If that Helm command is no longer running, run: helm rollback ${release.name} -n ${release.namespace}`,
        transient: true,
      });
    }
    await markFailed(this.kube, newest);
    return newest.number;
  }

  private mayPass({ message }: HelmFailure): boolean {
    return TRANSIENT_FAULT.test(message) || (message.includes('forbidden') && this.kube.mayBeStarting());
  }

  private async isHelm3(): Promise<boolean> {
    this.version ??= await runHelm(['version', '--short'], { signal: this.signal });
    return this.version.startsWith('v3.');
  }

  private async run(args: string[], release: ReleaseRef, values: JsonObject): Promise<string> {
    const guarded = args[0] === 'upgrade';
    try {
      const env = { HELM_DRIVER: 'secret' };
      return await runHelm(args, { stdin: JSON.stringify(values), env, signal: this.signal, guarded });
    } catch (error) {
      if (!(error instanceof HelmFailure)) throw error;
      throw new Problem({
        code: 'HelmFailed',
        object: formatRelease(release),
        cause: `helm ${args[0]} failed: ${redact(error.message, values).slice(0, 2000)}`,
        remedy: "Correct what it names, in the release's values or in spec.karpenter.values",
        transient: guarded && this.mayPass(error),
      });
    }
  }
}

export function formatRelease({ namespace, name }: ReleaseRef): string {
  return `Helm release ${namespace}/${name}`;
}

// Shorter strings, such as `true` or `info`, are no secrets, and hiding them would garble the message.
const SHORTEST_SECRET = 6;

/** Takes the user's Helm values out of a message from Helm or the API server, leaving their keys. */
export function redact(message: string, values: unknown): string {
  const secrets = [...stringsIn(values, '')]
    .flatMap(([key, value]) => spellingsOf(value).map((text) => ({ key, text })))
    .filter(({ text }) => text.length >= SHORTEST_SECRET)
    .sort((a, b) => b.text.length - a.text.length);
  // A decoder's error quotes a window of its input, which can cut a value in two.
  const withoutExcerpts = message.replace(/\.\.\.\|.*\|\.\.\./gs, '[excerpt]');
  if (secrets.length === 0) return withoutExcerpts;
  const pattern = new RegExp(secrets.map(({ text }) => text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')).join('|'), 'g');
  return withoutExcerpts.replace(pattern, (match) => `[${secrets.find(({ text }) => text === match)?.key}]`);
}

function* stringsIn(value: unknown, key: string): Generator<[string, string]> {
  if (typeof value === 'string') yield [key, value];
  if (!isObject(value) && !Array.isArray(value)) return;
  for (const [name, inner] of Object.entries(value)) yield* stringsIn(inner, key ? `${key}.${name}` : name);
}

function spellingsOf(value: string): string[] {
  const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
  const lines = value.split('\n').map((line) => line.trim());
  return [...lines, ...lines.map(escaped), ...lines.map(escaped).map(escaped), Buffer.from(value).toString('base64')];
}
