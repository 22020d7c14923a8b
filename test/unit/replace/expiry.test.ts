import { expect, test } from '@jest/globals';
import { nodesOf } from '../../../src/api/finding.ts';
import type { PlanContext } from '../../../src/features/check.ts';
import { checkNodesExpiring } from '../../../src/features/nodes/checks/expiry.ts';
import { routeOf } from '../../../src/plan/route.ts';

const now = new Date('2026-02-01T00:00:00Z');
const pool = (name: string, expireAfter: string) => ({ metadata: { name }, spec: { disruption: { expireAfter } } });
const claim = (name: string, pool: string, hours: number) => ({
  name,
  pool,
  createdAt: new Date(now.getTime() - hours * 3_600_000).toISOString(),
});
const provisioner = (name: string, ttlSecondsUntilExpired?: number) => ({
  metadata: { name },
  spec: { ttlSecondsUntilExpired },
});

function forecast(from: string, replace: string, objects: object) {
  const cluster = { pools: [], claims: [], provisioners: [], nodes: [], ...objects };
  const context = { now, cluster, route: routeOf(from, '1.0.14'), spec: { nodes: { replace } } };
  return checkNodesExpiring(context as unknown as PlanContext).map((finding) => [
    finding.code,
    finding.accepted,
    nodesOf(finding),
  ]);
}

const fleet = {
  pools: [pool('monthly', '720h'), pool('daily', '24h'), pool('forever', 'Never')],
  claims: [
    claim('due', 'monthly', 700),
    claim('young', 'monthly', 690),
    claim('brief', 'daily', 0),
    claim('old', 'forever', 9000),
  ],
};

test('Expiring takes over the nodes that a new node would outlast, and no others', () => {
  expect(forecast('0.37.8', 'None', fleet)).toEqual([['NodesExpiring', undefined, ['due', 'brief']]]);
  expect(forecast('0.37.8', 'Expiring', fleet)).toEqual([
    ['NodesReplaced', true, ['due']],
    ['NodesExpiring', undefined, ['brief']],
  ]);
});

test("a Provisioner's short limit is foreseen before the alpha route begins", () => {
  const provisioners = [provisioner('brief', 3600), provisioner('monthly', 2_592_000), provisioner('forever')];
  const nodes = provisioners.map(({ metadata: { name } }) => ({ name: `of-${name}`, provisioner: name }));
  expect(forecast('0.31.5', 'None', { provisioners, nodes })).toEqual([['NodesExpiring', undefined, ['of-brief']]]);
});
