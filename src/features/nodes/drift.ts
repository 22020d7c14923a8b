import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { HOLD_LABEL } from '../../api/resource.ts';
import { NODES } from '../../clients/kube/resources.ts';
import { metadataOnly } from '../../clients/kube/schemas.ts';
import { forbidsDrift } from '../../karpenter/drift.ts';
import { DO_NOT_DISRUPT, NODE_POOL } from '../../karpenter/names.ts';
import { readConfigObjects, type Claim } from '../../observe/objects.ts';
import { isAccepted } from '../acceptance.ts';
import { nodeNamesOf, nodesDrifted } from '../findings.ts';
import { defineNote, type Notes, type StepContext } from '../step.ts';
import { readBaseline } from '../verify/baseline.ts';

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

/** Returns a test of whether someone has accepted that a claim is replaced, in that hop or before it. */
export function acceptedDriftIn({ notes, spec }: StepContext, hop: string): (claim: Claim) => boolean {
  const acceptsAll = isAccepted(spec.acceptRisks, { code: nodesDrifted.code, hop });
  const [earlier, pools] = [new Set(readBaseline(notes)?.driftAccepted), repointedPools(notes)];
  return ({ name, pool }) => acceptsAll || earlier.has(name) || pools.includes(pool);
}

/** The drifted claims that Karpenter would replace: no budget of zero or annotation of the user's own keeps them. */
export async function replaceableDrift({ kube }: StepContext, claims: Claim[]): Promise<Claim[]> {
  const drifted = claims.filter(({ drift }) => drift);
  if (drifted.length === 0) return [];
  const unheld = { labelSelector: `!${HOLD_LABEL}`, metadataOnly: true };
  const keptName = metadataOnly.transform(({ name, annotations }) =>
    annotations[DO_NOT_DISRUPT] === 'true' ? name : '',
  );
  const [pools, kept] = await Promise.all([readConfigObjects(kube, NODE_POOL), kube.list(NODES, keptName, unheld)]);
  const frozen = new Set(pools.filter(({ spec }) => forbidsDrift(spec)).map(({ metadata }) => metadata.name));
  const keptNodes = new Set(kept.filter(Boolean));
  return drifted.filter(({ pool, nodeName = '' }) => !frozen.has(pool) && !keptNodes.has(nodeName));
}

export function describeDrift(claims: Claim[]): string {
  const reasons = [...new Set(claims.map(({ drift }) => drift))].join(', ');
  return `${counted('node', nodeNamesOf(claims))} drifted during the upgrade (${reasons})`;
}
