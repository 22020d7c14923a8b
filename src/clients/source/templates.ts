import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, type Problem } from '../../api/problem.ts';
import { isKnownRelease } from '../../karpenter/releases.ts';
import { templateDigestOf, templatePathOf } from '../../karpenter/template-digests.ts';
import { isRefusal, send } from '../web.ts';
import { replaceFiles } from '../files.ts';
import {
  PUBLIC_TEMPLATES,
  retryWhenThrottled,
  sha256,
  trustedCertificates,
  unavailable,
  type SourceSettings,
} from './settings.ts';

const DOWNLOAD_TIMEOUT_MS = 60_000;

/** A template decides what the controller's role may do, so no byte of it is used, or cached, unverified. */
export class TemplateServer {
  readonly #settings: SourceSettings;
  readonly #folder: string;

  constructor(settings: SourceSettings, cacheDir: string) {
    this.#settings = settings;
    this.#folder = resolve(cacheDir, 'templates');
  }

  async template(version: string, signal?: AbortSignal): Promise<string> {
    const cached = await this.cached(version);
    if (cached !== undefined) return cached;

    const url = this.#urlOf(version);
    const content = await this.#fetch(url, signal);
    if (!this.#isTrusted(content, version)) throw untrusted(url, version, sha256(content));
    // A cache that cannot be written costs only another download.
    await replaceFiles([{ path: this.#pathOf(version), bytes: content }]).catch(() => undefined);
    return content.toString('utf8');
  }

  /** Never uses the network. */
  async cached(version: string): Promise<string | undefined> {
    const content = await readFile(this.#pathOf(version)).catch(() => undefined);
    return content && this.#isTrusted(content, version) ? content.toString('utf8') : undefined;
  }

  #pathOf(version: string): string {
    return resolve(this.#folder, `${version}-${sha256(this.#urlOf(version)).slice(0, 16)}.yaml`);
  }

  #urlOf(version: string): string {
    const url = this.#settings.templateUrl ?? PUBLIC_TEMPLATES;
    if (url.includes('{version}')) return url.replaceAll('{version}', version);
    return `${url}/v${version}/${templatePathOf(version)}`;
  }

  #isTrusted(content: Buffer, version: string): boolean {
    return [templateDigestOf(version), ...(this.#settings.templateDigests ?? [])].includes(sha256(content));
  }

  async #fetch(url: string, signal?: AbortSignal): Promise<Buffer> {
    const { caFile } = this.#settings;
    const ca = caFile ? await trustedCertificates(caFile) : undefined;
    try {
      const download = (): Promise<Buffer> => send(new URL(url), { ca, signal, timeoutMs: DOWNLOAD_TIMEOUT_MS });
      return await retryWhenThrottled(download, signal);
    } catch (error) {
      signal?.throwIfAborted();
      throw explain(`Template ${url}`, error);
    }
  }
}

function explain(object: string, error: unknown): Problem {
  // A host with several addresses fails with one error for each, and no message of its own.
  const cause = error instanceof AggregateError ? error.errors.map(messageOf).join('; ') : messageOf(error);
  if (isRefusal(error)) return unavailable(object, cause, 'Check the version and --template-url');
  if (/certificate/i.test(cause)) return unavailable(object, cause, "Give the server's CA with --ca-file");
  return unavailable(object, cause, 'Check the network path to the server and HTTPS_PROXY, or use --mirror', true);
}

function untrusted(url: string, version: string, digest: string): Problem {
  if (isKnownRelease(version)) {
    return unavailable(
      `Template ${url}`,
      `its SHA-256 is ${digest}, but the template of ${version} has ${templateDigestOf(version)}`,
      'Find out what altered it, such as a proxy or a sign-in page. To use a template of your own, put it in a mirror',
    );
  }
  return unavailable(
    `Template ${url}`,
    `${version} is newer than this operator, and its template differs from the last one known`,
    `Use a newer operator, or read the template and then trust it with \`--template-sha256 ${digest}\``,
  );
}
