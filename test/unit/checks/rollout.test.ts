import { expect, test } from '@jest/globals';
import { routeFor } from '../../../src/plan/route.ts';
import { minutesAgo, worldOf, type World } from '../../support/snapshot.ts';
import { both, failUpgrade, spares, trips } from './cases.ts';

const ANTI_AFFINITY = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{}] } };

const rendering =
  (spec: object, pod: object = {}, env: object[] = []) =>
  ({ sources }: World) => {
    for (const { manifest } of sources.hops) {
      Object.assign(manifest[0].spec, { strategy: { rollingUpdate: { maxUnavailable: 1 } } }, spec);
      Object.assign(manifest[0].spec.template.spec, pod).containers[0].env.push(...env);
    }
  };
const oneReplica = (pod: object = {}, env: object[] = []) =>
  both(rendering({ replicas: 1 }, pod, env), ({ cluster }) => cluster.install.pods.pop());
const oneHost = ({ cluster }: World) => cluster.nodes.splice(1, 1);
const ownedByFlux = ({ cluster }: World) =>
  (cluster.owners.controller = { kind: 'HelmRelease', namespace: 'flux-system', name: 'karpenter' });

const route = '1.3.8>1.4';
const downtime = (title: string, damage, cause: string) =>
  trips('ControllerDowntime', title, { route, damage }, { hop: '1.4.4', says: [cause], omits: ['replicas: 1'] });
const noDowntime = (title: string, damage) => spares('ControllerDowntime', title, { route, damage });

downtime('Recreate', rendering({ strategy: { type: 'Recreate' } }), 'Recreate');
downtime('anti-affinity, one host', both(oneReplica({ affinity: ANTI_AFFINITY }), oneHost), 'no other node');
downtime('host ports, one host', both(oneReplica({ hostNetwork: true }), oneHost), 'no other node');
downtime('no election', oneReplica({}, [{ name: 'DISABLE_LEADER_ELECTION', value: 'true' }]), 'leader election');
downtime('one replica of another owner', both(oneReplica(), ownedByFlux), 'maxUnavailable');
downtime(
  'every replica of another owner',
  both(rendering({ strategy: { rollingUpdate: { maxUnavailable: '100%' } } }), ownedByFlux),
  'maxUnavailable',
);
noDowntime('two replicas', rendering({}, { affinity: ANTI_AFFINITY }));
noDowntime('a second host', oneReplica({ affinity: ANTI_AFFINITY }));
noDowntime('pods that may share the host', both(oneReplica(), oneHost));
noDowntime('a controller that is down', both(rendering({ strategy: { type: 'Recreate' } }), failUpgrade));
noDowntime(
  "an owner's strategy that keeps the pod",
  both(rendering({ replicas: 1, strategy: { rollingUpdate: { maxUnavailable: 0 } } }), ownedByFlux),
);

spares('ControllerDegraded', 'a pod that has just begun to wait for a node', {
  route,
  damage: ({ cluster }) =>
    cluster.install.pods.push({ name: 'new', createdAt: minutesAgo(0.1), trouble: '0/2 nodes are available' }),
});

trips('ClaimsOutlivePool', 'v1beta1 goes', { route: '0.36.2>1.14' }, { hop: '1.14.1', says: ['delete nodeclaims'] });
spares('ClaimsOutlivePool', 'v1beta1 stays', { route: '0.36.2>1.0' });
spares('ClaimsOutlivePool', 'v1beta1 has gone', { route });

const storesV1 = ({ cluster }: World) => cluster.crds.forEach(({ status }) => status.storedVersions.push('v1'));

trips(
  'StorageNotMigrated',
  'v1 objects under a controller that cannot convert',
  { route: '0.36.2>0.37', damage: storesV1 },
  { says: ['targetVersion: "0.36.9"'], omits: ['storedVersions'] },
);
spares('StorageNotMigrated', 'the first hop brings the webhook', { route: '0.36.2>1.0', damage: storesV1 });
spares('StorageNotMigrated', 'a hop to 1.0 was left after its CRDs', {
  route: '0.36.9>1.0',
  damage: (world) => (storesV1(world), (world.cluster.converting = true)),
});

test.each([
  ['0.36.9', '0.36.9', true, ['0.36.9']],
  ['0.36.2', '0.36.2', false, ['0.36.2']],
  ['0.36.9', '0.36.2', true, ['0.36.9', '0.36.2']],
  ['0.36.9', '0.37.8', false, ['0.36.9', '0.37.8']],
  ['1.0.14', '0.37.8', false, ['1.0.14', '0.37.8']],
  ['0.36.9', '0.37.8', true, ['0.37.8']],
  ['0.36.9', '1.0.14', true, ['1.0.14']],
])('with v1 objects stored, from %s to %s (converting: %s) goes by %j', (from, to, converting, hops) => {
  const world = worldOf(from, to);
  storesV1(world);
  expect(routeFor({ ...world.cluster, converting }, to, false).hops).toEqual(hops);
});
