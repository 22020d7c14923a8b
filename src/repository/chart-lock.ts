import { createHash } from 'node:crypto';
import { z } from 'zod';
import { canonicalJson } from '../lib/json.ts';
import type { Checkout } from './checkout.ts';
import { chartNamed } from './layout.ts';
import { fileText, readableDocuments, type Place } from './place.ts';

/** Helm's digest is over these fields, in this order, with the empty ones left out. */
const dependenciesSchema = z.array(
  z.object({
    name: z.string(),
    version: z.string().optional(),
    repository: z.string().default(''),
    condition: z.string().optional(),
    tags: z.array(z.string()).optional(),
    enabled: z.boolean().optional(),
    'import-values': z.array(z.unknown().transform((item): unknown => JSON.parse(canonicalJson(item)))).optional(),
    alias: z.string().optional(),
  }),
);
type Dependency = z.infer<typeof dependenciesSchema>[number];

/**
 * Writes what `helm dependency update` would, for a chart whose dependencies on Karpenter have exact versions. Other
 * dependencies stay as they are locked. False when only Helm can tell, as for a repository that is named by an alias.
 */
export function updateLock(checkout: Checkout, chart: Place, file: string): boolean {
  const [lock] = readableDocuments(checkout, fileText(checkout, file));
  const [wanted, old] = [chart, lock].map((one) => dependenciesSchema.safeParse(one?.at('dependencies').value).data);
  if (!lock || !wanted || !old || wanted.some(({ repository }) => /^(@|alias:)/.test(repository))) return false;
  const locked = wanted.map(({ name, repository, version }, index) => {
    if (chartNamed(name)) return { name, repository, version: version?.match(/^v?\d+\.\d+\.\d+$/)?.[0] };
    const same = [old[index], ...old].find((one) => one?.name === name && one.repository === repository);
    return { name, repository, version: same?.version };
  });
  if (locked.some(({ version }) => version === undefined)) return false;
  const reason = checkout.attempt(() => {
    lock.at('dependencies').set(locked);
    lock.at('digest').set(digestOf(wanted, dependenciesSchema.parse(locked)));
  });
  return reason === undefined;
}

function digestOf(wanted: Dependency[], locked: Dependency[]): string {
  const isSet = ([key, value]: [string, unknown]): boolean =>
    key === 'repository' || (Array.isArray(value) ? value.length > 0 : Boolean(value));
  const lists = [wanted, locked].map((list) =>
    list.map((one) => Object.fromEntries(Object.entries(one).filter(isSet))),
  );
  // Go escapes these, which ranges such as >=1.0 have.
  const json = JSON.stringify(lists).replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
  return `sha256:${createHash('sha256').update(json).digest('hex')}`;
}
