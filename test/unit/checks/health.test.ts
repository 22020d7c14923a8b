import { describe, expect, test } from '@jest/globals';
import { putBackFindings, releaseFindings } from '../../../src/features/health/checks/controller.ts';
import { crdFieldFindings } from '../../../src/features/health/checks/crds.ts';
import { controllerFindings } from '../../../src/features/health/checks/health.ts';
import { roleFindings } from '../../../src/features/health/checks/role.ts';
import { holdFindings } from '../../../src/features/health/checks/runs.ts';
import { crdFieldsOf } from '../../../src/karpenter/crds.ts';
import { parseTemplate, policiesOf } from '../../../src/karpenter/iam/template.ts';
import { templateFor } from '../../sandbox/aws/templates.ts';
import { worldOf, type World } from '../../support/snapshot.ts';
import { upgradeWith } from '../../support/upgrade-object.ts';
import { holdNodes } from './cases.ts';

const clusterOn = (version: string) => worldOf(version, version).cluster;
const summaryOf = (findings: World[]) => findings.map(({ severity, code }) => `${severity} ${code}`);

describe('the controller against its CRDs', () => {
  const crdsOf = (version: string) => (cluster: World) => (cluster.crds = clusterOn(version).crds);
  const unready = (count: number) => (cluster: World) => cluster.install.pods.splice(0, count);
  const storesBeta = ({ crds }: World) => crds[0].status.storedVersions.push('v1beta1');
  test.each([
    ['0.36.2', 'as installed', () => {}, []],
    ['0.36.9', 'as installed', () => {}, []],
    ['1.0.14', 'before the objects are rewritten', storesBeta, []],
    ['1.14.1', 'as installed', () => {}, []],
    ['1.14.1', 'with beta CRDs', crdsOf('0.36.2'), ['Blocker CRDsMismatched']],
    ['0.36.2', 'with v1 CRDs', crdsOf('1.14.1'), ['Blocker CRDsMismatched']],
    ['1.14.1', 'with the CRDs of 1.0', crdsOf('1.0.14'), ['Blocker CRDsMismatched']],
    ['0.36.2', 'with the CRDs of 1.0', crdsOf('1.0.14'), ['Blocker StorageNotMigrated']],
    ['1.14.1', 'with objects stored as v1beta1', storesBeta, ['Blocker StorageNotMigrated']],
    ['1.0.14', 'with a deaf webhook', (c: World) => c.conversionFailures.push('EOF'), ['Blocker ConversionBroken']],
    ['1.14.1', 'with one pod', unready(1), ['Warning ControllerDegraded']],
    ['1.14.1', 'with no pod', unready(2), ['Blocker ControllerUnavailable']],
  ])('%s %s', (version, _title, damage, expected) => {
    const cluster = clusterOn(version);
    damage(cluster);
    expect(summaryOf(controllerFindings(cluster))).toEqual(expected);
  });

  const crdWith = (properties: object) => ({
    metadata: { name: 'nodepools.karpenter.sh' },
    spec: { versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { properties } } }] },
  });
  const [old, current] = [
    crdWith({ a: {} }),
    crdWith({ a: { items: { properties: { b: { properties: { c: {} } } } } } }),
  ];
  test.each([
    [current, current, []],
    [old, current, [{ code: 'CRDsOutdated', message: expect.stringContaining('1 field (nodepools.a.b)') }]],
    [current, old, [{ code: 'CRDsNewer' }]],
  ])('the fields of a CRD, case %#', (live, ofRelease, expected) => {
    const cluster = { ...clusterOn('1.14.1'), crds: [live] };
    expect(crdFieldFindings(cluster, [crdFieldsOf(ofRelease)])).toMatchObject(expected);
  });
});

test.each([
  ['1.14.1', '2027-07-31', []],
  ['1.14.1', '2027-08-01', ['Warning ReleaseOutOfSupport']],
  ['1.9.2', '2027-02-01', []],
  ['1.13.1', '2026-12-01', ['Warning ReleaseOutOfSupport']],
  ['1.15.0', '2027-08-01', []],
  ['1.8.4', '2026-12-01', ['Risk ReleaseToAvoid', 'Warning ReleaseOutOfSupport']],
])('the release %s on %s', (version, day, expected) => {
  expect(summaryOf(releaseFindings(version, new Date(day)))).toEqual(expected);
});

describe('a controller that is put back', () => {
  const success = (targetVersion: string, day: number, name = 'karpenter') => {
    const ready = { type: 'Ready', status: 'True', reason: 'Succeeded', message: '' };
    const conditions = [{ ...ready, lastTransitionTime: `2026-01-0${day}T00:00:00Z` }];
    return upgradeWith({ phase: 'Succeeded', targetVersion, conditions }, {}, name);
  };
  test.each([
    ['is found', '1.2.8', '1.2.8', [success('1.14.1', 1)], 1],
    ['is found while its pods do not start', '1.14.1', '1.2.8', [success('1.14.1', 1)], 1],
    ['is not one that went ahead', '1.14.1', '1.14.1', [success('1.2.8', 1)], 0],
    ['is not one that a later run took down', '1.2.8', '1.2.8', [success('1.2.8', 2, 'b'), success('1.14.1', 1)], 0],
    ['is not a rollback', '1.2.8', '1.2.8', [upgradeWith({ phase: 'RolledBack', targetVersion: '1.14.1' })], 0],
  ])('%s', (_title, version, declaredVersion, upgrades, count) => {
    expect(putBackFindings({ version, declaredVersion }, upgrades)).toHaveLength(count);
  });
});

test.each([
  ['no resource', [], 'lift-holds.sh'],
  ['a failed run', [upgradeWith({ phase: 'Failed', currentStep: 'Soak', heldNodes: 2 })], 'status karpenter'],
  ['a run that waits in a hop', [upgradeWith({ phase: 'Waiting', currentStep: 'AwaitOwner' })], undefined],
])('held nodes, with %s', (_title, upgrades, remedy) => {
  const cluster = clusterOn('1.14.1');
  holdNodes({ cluster });
  const remedies = holdFindings(cluster.nodes, upgrades).map((finding) => finding.remedy);
  expect(remedies).toEqual(remedy ? [expect.stringContaining(remedy)] : []);
});

describe('the role against the running release', () => {
  const place = { partition: 'aws', region: 'us-west-2', account: '111122223333' };
  const denial = { name: 'deny', statements: [{ Effect: 'Deny', Action: 'ec2:CreateFleet', Resource: '*' }] };
  function findingsOf(granted: string, running: string, change: (facts: World) => unknown) {
    const scope = { place, parameters: { ClusterName: 'demo' } };
    const facts = {
      hints: { clusterName: 'demo', nodeRoles: ['KarpenterNodeRole-demo'] },
      role: { name: 'controller', policies: policiesOf(parseTemplate(templateFor(granted).text), scope) },
      nodeRoleArns: ['arn:aws:iam::111122223333:role/KarpenterNodeRole-demo'],
      ...{ place, stack: { name: 'stack' }, problems: [], leftovers: [] },
    };
    change(facts);
    return summaryOf(roleFindings(facts as World, running, templateFor(running).text));
  }
  const unread = (facts: World) => {
    delete facts.role;
    facts.problems.push({ object: 'IAM', cause: 'denied', remedy: 'Grant it' });
  };
  const leftover = ({ leftovers }: World) => leftovers.push({ name: 'p', arn: 'p' });
  test.each([
    ['its own policy', '1.14.1', '1.14.1', () => {}, []],
    ["an older release's", '1.2.8', '1.14.1', () => {}, ['Risk RoleLacksRights']],
    ["a stack's narrower scope", '0.37.8', '1.0.14', () => {}, ['Risk RoleLacksRights']],
    ["the user's own narrower scope", '0.37.8', '1.0.14', (f: World) => delete f.stack, ['Warning RoleNarrower']],
    ['a Deny', '1.14.1', '1.14.1', (f: World) => f.role.policies.push(denial), ['Risk RoleLacksRights']],
    ['a temporary policy', '1.14.1', '1.14.1', leftover, ['Warning TemporaryPolicyLeft']],
    ['a denied read', '1.2.8', '1.14.1', unread, ['Warning NotChecked']],
  ])('%s', (_title, granted, running, change, expected) => {
    expect(findingsOf(granted, running, change)).toEqual(expected);
  });
});
