import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { karpenterUpgradeSchema, KIND, UPGRADES, type KarpenterUpgrade } from '../../api/resource.ts';
import type { Clients } from '../../clients/index.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { LEASES } from '../../clients/kube/resources.ts';
import { leaseSchema, withRaw } from '../../clients/kube/schemas.ts';
import { isObject, type JsonObject } from '../../lib/json.ts';
import { LEASE_NAME } from '../../operator/leader-election.ts';

/** `raw` is the object as it is stored, with no defaults filled in. */
export type LiveUpgrade = KarpenterUpgrade & { raw: JsonObject };

export const liveUpgradeSchema: z.ZodType<LiveUpgrade> = withRaw(karpenterUpgradeSchema);

export function writtenSpecOf({ raw }: LiveUpgrade): JsonObject {
  return isObject(raw.spec) ? raw.spec : {};
}

export async function listUpgrades(kube: KubeClient): Promise<LiveUpgrade[]> {
  const all = await kube.list(UPGRADES, liveUpgradeSchema);
  if (all.length > 0 || (await kube.locate({ ...UPGRADES, name: '' }))) return all;
  throw new Problem({
    code: 'NotInstalled',
    object: `CRD of ${KIND}`,
    cause: 'This cluster does not have it, so the operator is not installed',
    remedy: 'Check the context, or install the operator (docs/install.md); `karpenter-upgrade plan` works without it',
  });
}

/** With no name: the only one, or else the only one that is not a dry run. */
export function chooseUpgrade(all: LiveUpgrade[], name: string | undefined): LiveUpgrade | undefined {
  if (name !== undefined) return all.find(({ metadata }) => metadata.name === name);
  const real = all.filter(({ spec }) => !spec.dryRun);
  const [only, other] = real.length > 0 ? real : all;
  if (other) throw new Error(`There are several ${KIND}s. Name one of: ${namesOf(all)}.`);
  return only;
}

/** `naming` is what a later command must say to mean the same one. */
export async function findUpgrade(
  kube: KubeClient,
  name: string | undefined,
): Promise<{ upgrade: LiveUpgrade; naming: string[] }> {
  const all = await listUpgrades(kube);
  const upgrade = chooseUpgrade(all, name);
  if (upgrade) return { upgrade, naming: all.length > 1 ? [upgrade.metadata.name] : [] };
  if (all.length > 0) throw new Error(`There is no ${KIND} ${name}. Name one of: ${namesOf(all)}.`);
  throw new Error(`This cluster has no ${KIND}. Create one with \`karpenter-upgrade start --to VERSION\`.`);
}

function namesOf(all: LiveUpgrade[]): string {
  return all.map(({ metadata }) => metadata.name).join(', ');
}

// Four times the Lease's own duration, since this machine's clock is not the operator's.
const STALE_MS = 60_000;

/** Says why no operator seems to run. Undefined when one does, or when its Lease cannot be read. */
export async function missingOperator({ kube, store: { namespace }, clock }: Clients): Promise<string | undefined> {
  try {
    const lease = await kube.with({ retries: 0 }).get({ ...LEASES, namespace, name: LEASE_NAME }, leaseSchema);
    const isHeld = lease?.spec.holderIdentity && clock.now().getTime() - Date.parse(lease.spec.renewTime) < STALE_MS;
    if (isHeld) return undefined;
    return `No operator seems to run: none holds the Lease ${namespace}/${LEASE_NAME}. Start it, or name its namespace with -n.`;
  } catch {
    return undefined;
  }
}
