import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { rootCertificates } from 'node:tls';
import pRetry from 'p-retry';
import { messageOf, Problem } from '../../api/problem.ts';

export const PUBLIC_REGISTRY = 'oci://public.ecr.aws/karpenter';
export const PUBLIC_TEMPLATES = 'https://raw.githubusercontent.com/aws/karpenter-provider-aws';

export type ChartName = 'karpenter' | 'karpenter-crd';

export interface Chart {
  /** A packaged chart on this machine. */
  path: string;
  /** `sha256:<hex>` of that file, which is also its layer's digest in an OCI registry. */
  digest: string;
}

/** These belong to whoever runs the operator, never to the resource. */
export interface SourceSettings {
  /** Serves whatever `chartRegistry` and `templateUrl` do not. With it, the public sources are never used. */
  mirror?: string;
  /** `oci://host/path`, under which both charts lie. */
  chartRegistry?: string;
  /** A Docker-style config.json with the registry's credentials. */
  registryConfig?: string;
  /** Stands in for Karpenter's repository, or is a whole URL with `{version}` in it. */
  templateUrl?: string;
  /** Templates to trust besides the known ones, as SHA-256 in hex. */
  templateDigests?: readonly string[];
  /** PEM certificates to trust besides the public ones. */
  caFile?: string;
}

/** ECR Public and GitHub limit anonymous requests by address, and a whole cluster may share one. */
export function retryWhenThrottled<T>(request: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return pRetry(request, {
    retries: 3,
    randomize: true,
    signal,
    shouldRetry: ({ error }) => THROTTLED.test(messageOf(error)),
  });
}

export const THROTTLED = /too ?many ?requests|rate exceeded/i;

export function unavailable(object: string, cause: string, remedy: string, transient: boolean = false): Problem {
  return new Problem({ code: 'SourceUnavailable', object, cause, remedy, transient });
}

/** Node and Helm both let a given CA replace the public ones, and one source may be private while the other is not. */
export async function trustedCertificates(caFile: string): Promise<string> {
  try {
    // The decoder drops a byte order mark, behind which Helm would not see the first certificate.
    const own = new TextDecoder().decode(await readFile(caFile));
    if (!own.includes('-----BEGIN CERTIFICATE-----')) throw new Error('it holds no PEM certificate');
    return [own, ...rootCertificates].join('\n');
  } catch (error) {
    throw unavailable(`CA file ${caFile}`, messageOf(error), 'Point --ca-file at a readable file of PEM certificates');
  }
}

export function sha256(content: Buffer | string): string {
  return createHash('sha256').update(content).digest('hex');
}
