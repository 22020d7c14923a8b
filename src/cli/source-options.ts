import { homedir } from 'node:os';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { z } from 'zod';
import { PUBLIC_REGISTRY, type SourceSettings } from '../clients/source/settings.ts';

const OPTIONS: Record<string, string> = {
  'mirror <dir>': 'read charts and templates from this mirror, and never from the public sources',
  'chart-registry <url>': `pull the charts from this OCI registry instead of ${PUBLIC_REGISTRY}`,
  'registry-config <file>': "a Docker-style config.json with the registry's credentials",
  'template-url <url>': "fetch templates from this copy of Karpenter's repository, or from a URL with {version} in it",
  'template-sha256 <list>': 'also trust the templates with these digests, separated by commas',
  'ca-file <file>': 'also trust these PEM certificates',
  'cache-dir <dir>': 'keep downloads here instead of in ~/.cache/karpenter-upgrade',
};

/** Each option can also be set by a variable: `--ca-file` by KARPENTER_UPGRADE_CA_FILE. */
export function addSourceOptions(command: Command): Command {
  for (const [flag, description] of Object.entries(OPTIONS)) {
    const option = new Option(`--${flag}`, description).helpGroup('Release sources:');
    command.addOption(option.env(`KARPENTER_UPGRADE_${option.name().toUpperCase().replaceAll('-', '_')}`));
  }
  return command;
}

/** An empty variable counts as unset. */
const text = z
  .string()
  .optional()
  .transform((value) => value || undefined);

const optionsSchema = z.object({
  mirror: text,
  chartRegistry: text,
  registryConfig: text,
  templateUrl: text,
  templateSha256: text,
  caFile: text,
  cacheDir: text,
});

export function sourceSettingsFrom(options: unknown): SourceSettings {
  const { mirror, chartRegistry, registryConfig, templateUrl, templateSha256, caFile } = optionsSchema.parse(options);
  return {
    mirror,
    registryConfig,
    caFile,
    chartRegistry: chartRegistry && checkedUrl('--chart-registry', chartRegistry, ['oci']),
    templateUrl: templateUrl && checkedUrl('--template-url', templateUrl, ['https', 'http']),
    templateDigests: templateSha256?.split(',').map(checkedDigest),
  };
}

export function cacheDirFrom(options: unknown): string {
  const { cacheDir } = optionsSchema.parse(options);
  return cacheDir ?? join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'karpenter-upgrade');
}

/** These URLs appear in status and logs, so one that may hold a secret is refused, and not repeated. */
function checkedUrl(flag: string, value: string, schemes: string[]): string {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  const prefixes = schemes.map((scheme) => `${scheme}://`);
  if (!url?.host || !prefixes.some((prefix) => value.startsWith(prefix))) {
    throw new Error(`${flag} must be a URL that starts with ${prefixes.join(' or ')}.`);
  }
  if (url.username || url.password || url.search) {
    throw new Error(`${flag} must hold no credentials and no query. A registry's login goes in --registry-config.`);
  }
  return value.replace(/\/+$/, '');
}

function checkedDigest(value: string): string {
  const digest = value
    .trim()
    .toLowerCase()
    .replace(/^sha256:/, '');
  if (!/^[0-9a-f]{64}$/.test(digest)) throw new Error(`--template-sha256 takes 64 hex digits each, not "${value}".`);
  return digest;
}
