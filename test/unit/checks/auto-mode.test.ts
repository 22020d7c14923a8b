import { expect, test } from '@jest/globals';
import { convertObjects, isConvertible } from '../../../src/karpenter/conversion/index.ts';
import { gettingStartedObjects } from '../../sandbox/karpenter/defaults.ts';
import { nodeOf } from '../../support/snapshot.ts';
import { spares, trips } from './cases.ts';

const damage = ({ cluster }) => (cluster.autoModePools = ['general-purpose', 'system']);

trips('AutoModeSharesCRDs', 'with its pools', { route: '1.3.8>1.14', damage }, { says: ['general-purpose', 'CRDs'] });
spares('AutoModeSharesCRDs', 'without them', { route: '1.3.8>1.14' });
trips('AutoModeUnsupported', 'on the way back to 1.0', { route: '1.3.8>1.0', damage }, { says: ['system', '1.1'] });
spares('AutoModeUnsupported', 'on the way up from 1.0', { route: '1.0.14>1.1', damage });
spares('AutoModeUnsupported', 'without its pools', { route: '1.3.8>1.0' });

test("an Auto Mode node is in no pool of Karpenter's", () => {
  const labels = { 'karpenter.sh/nodepool': 'system', 'eks.amazonaws.com/compute-type': 'auto' };
  expect(nodeOf('auto', labels).pool).toBeUndefined();
});

test('convert passes an Auto Mode pool through, and gives it no say in a class of the same name', () => {
  const [nodeClass, pool] = structuredClone(gettingStartedObjects('0.37.8', 'demo'));
  pool.spec.template.spec.kubelet = { maxPods: 42 };
  const nodeClassRef = { group: 'eks.amazonaws.com', kind: 'NodeClass', name: 'default' };
  const spec = { template: { spec: { nodeClassRef, requirements: [] } }, disruption: { budgets: [{ nodes: '1' }] } };
  const auto = { apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name: 'auto' }, spec };
  const { objects } = convertObjects([nodeClass, pool, structuredClone(auto)], { to: 'v1' });
  expect(objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
    'EC2NodeClass default',
    'NodePool default',
    'NodePool auto',
  ]);
  expect(objects[2]).toEqual(auto);
  expect(isConvertible(auto)).toBe(false);
});
