import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { HOLD_LABEL } from '../../api/resource.ts';
import { NODES } from '../../clients/kube/resources.ts';
import { metadataOnly } from '../../clients/kube/schemas.ts';
import { forbidsDrift } from '../../karpenter/drift.ts';
import { DO_NOT_DISRUPT } from '../../karpenter/names.ts';
import { ownerOfConfig } from '../../karpenter/ownership.ts';
import { entersEra } from '../../karpenter/releases.ts';
import { readConfigObjects, type Claim, type ConfigObject } from '../../observe/objects.ts';
import { isAccepted } from '../acceptance.ts';
import { nodeNamesOf, nodesDrifted } from '../findings.ts';
import { defineNote, type Notes, type StepContext } from '../step.ts';
import { readBaseline } from '../verify/baseline.ts';
import { wouldDriftAnyway } from '../verify/causes.ts';
import { CONFIG_KINDS, ConfigChanges } from '../verify/config-changes.ts';

const REPOINTED_POOLS = defineNote('repointedPools', z.array(z.string()));

export function repointedPools(notes: Notes): string[] {
  return notes.read(REPOINTED_POOLS) ?? [];
}

/** Records that these pools' nodes will drift, by a risk that was accepted. */
export async function expectDriftIn(notes: Notes, pools: string[]): Promise<void> {
  const known = repointedPools(notes);
  const fresh = pools.filter((pool) => !known.includes(pool));
  if (fresh.length > 0) await notes.write(REPOINTED_POOLS, [...known, ...fresh]);
}

type ClaimTest = (claim: Claim) => boolean;

/** Returns a test of whether someone has accepted that a claim is replaced, in that hop or before it. */
export function acceptedDriftIn({ notes, spec }: StepContext, hop: string): ClaimTest {
  const acceptsAll = isAccepted(spec.acceptRisks, { code: nodesDrifted.code, hop });
  const [earlier, pools] = [new Set(readBaseline(notes)?.driftAccepted), repointedPools(notes)];
  return ({ name, pool }) => acceptsAll || earlier.has(name) || pools.includes(pool);
}

/** Returns a test of whether a claim would have drifted with no upgrade. Karpenter's own budgets pace those. */
export function unrelatedDriftIn({ notes, spec, hop }: StepContext, configs: ConfigObject[]): ClaimTest {
  const baseline = readBaseline(notes);
  // On the way to 1.1 the run asks owners to rewrite their pools and classes, so a slip there is the upgrade's.
  const asksOwners = baseline !== undefined && entersEra(baseline.version, hop, 'v1');
  const isRewritten = ({ raw }: ConfigObject): boolean => asksOwners && !!ownerOfConfig(raw, spec.karpenter.managedBy);
  const changes = new ConfigChanges(configs, baseline, hop);
  const earlier = new Set(baseline?.driftedUnheld);
  return (claim) => earlier.has(claim.name) || wouldDriftAnyway(claim, changes, isRewritten);
}

/**
 * The claims that the run may have made drift, and that Karpenter would replace: no budget of zero or annotation of
 * the user's own keeps them. Pools and classes are read after the claims, so an edit is never seen later than its drift.
 */
export async function driftCausedByRun(context: StepContext, claims: Claim[]): Promise<Claim[]> {
  const { kube } = context;
  const drifted = claims.filter(({ drift }) => drift);
  if (drifted.length === 0) return [];
  const unheld = { labelSelector: `!${HOLD_LABEL}`, metadataOnly: true };
  const keptName = metadataOnly.transform(({ name, annotations }) =>
    annotations[DO_NOT_DISRUPT] === 'true' ? name : '',
  );
  const [configs, kept] = await Promise.all([
    readConfigObjects(kube, ...CONFIG_KINDS),
    kube.list(NODES, keptName, unheld),
  ]);
  const isUnrelated = unrelatedDriftIn(context, configs);
  const frozen = new Set(configs.filter(({ spec }) => forbidsDrift(spec)).map(({ metadata }) => metadata.name));
  const keptNodes = new Set(kept.filter(Boolean));
  return drifted.filter(
    (claim) => !frozen.has(claim.pool) && !keptNodes.has(claim.nodeName ?? '') && !isUnrelated(claim),
  );
}

export function describeDrift(claims: Claim[]): string {
  const reasons = [...new Set(claims.map(({ drift }) => drift))].join(', ');
  return `${counted('node', nodeNamesOf(claims))} drifted during the upgrade (${reasons})`;
}
