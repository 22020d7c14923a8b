import { NODE_POOL } from '../../karpenter/names.ts';
import { readRecentClaims, readConfigObjects } from '../../observe/objects.ts';
import { isAccepted } from '../acceptance.ts';
import { defineStep, DONE } from '../step.ts';
import { expiringClaims, expiryFinding, nodesExpiring } from './checks/expiry.ts';

export const checkExpiry = defineStep({
  kind: 'CheckExpiry',
  // Nodes age while a hop is suspended, failed or waiting for its owner.
  goodForMs: 3_600_000,
  reversible: true,
  describe: () => 'Check again that no node is overdue, or due to expire within 24 hours',

  async inspect(_args, { kube, clock, spec, hop }) {
    if (isAccepted(spec.acceptRisks, { code: nodesExpiring.code, hop })) return DONE;
    const [pools, claims] = await Promise.all([readConfigObjects(kube, NODE_POOL), readRecentClaims(kube)]);
    const expiring = expiringClaims({ pools, claims }, clock.now());
    return expiring.length === 0 ? DONE : { state: 'Blocked', finding: expiryFinding(expiring, hop) };
  },
});
