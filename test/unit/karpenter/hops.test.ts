import { describe, expect, test } from '@jest/globals';
import { conversionServiceOf, fingerprintOf, storageVersionOf, withConversion } from '../../../src/karpenter/crds.ts';
import { orderOfHop, orderOfUndo } from '../../../src/karpenter/hops.ts';
import { versionOfImage } from '../../../src/karpenter/image.ts';
import { droppedObjects } from '../../../src/karpenter/leftovers.ts';
import { updatedVersionMarks, versionMarksSchema } from '../../../src/karpenter/version-marks.ts';

const CRDS_FIRST = ['crds', 'controller'];
const CONTROLLER_FIRST = ['controller', 'crds'];

test.each([
  ['0.31.5', '0.32.10', false, CRDS_FIRST, CRDS_FIRST],
  ['0.36.2', '0.36.9', false, CONTROLLER_FIRST, CRDS_FIRST],
  ['0.32.10', '0.37.8', false, ['crds-without-conversion', 'controller', 'crds'], CRDS_FIRST],
  ['0.37.7', '0.37.8', true, CONTROLLER_FIRST, CONTROLLER_FIRST],
  ['0.36.9', '1.0.14', true, CRDS_FIRST, CONTROLLER_FIRST],
  ['1.0.14', '1.14.1', true, CRDS_FIRST, CRDS_FIRST],
  ['1.0.14', '0.37.8', true, CONTROLLER_FIRST, CONTROLLER_FIRST],
  ['0.36.9', '0.36.2', true, CRDS_FIRST, CONTROLLER_FIRST],
  ['1.3.8', '1.0.14', false, CRDS_FIRST, CRDS_FIRST],
  ['1.14.1', '1.3.8', false, CONTROLLER_FIRST, CRDS_FIRST],
])('the order from %s to %s, converting: %s', (from, to, converting, forward, back) => {
  expect(orderOfHop({ from, to, converting })).toEqual(forward);
  expect(orderOfUndo({ from, to, converting })).toEqual(back);
});

const PINNED = { controller: { image: { tag: '1.0.9', digest: 'sha256:aa' } } };
test.each([
  ['public.ecr.aws/karpenter/controller:v0.32.10@sha256:bb', undefined, '0.32.10'],
  ['registry:5000/controller:0.37.0-fips', undefined, '0.37.0'],
  ['registry:5000/controller', undefined, undefined],
  ['controller:latest', undefined, undefined],
  ['controller:1.3', undefined, undefined],
  ['controller:1.3.8@sha256:aa', PINNED, '1.0.9'],
  ['controller@sha256:aa', PINNED, '1.0.9'],
  ['controller:1.3.8@sha256:bb', PINNED, '1.3.8'],
  ['controller:v0.31.5@sha256:aa', { controller: { image: 'controller:v0.25.0@sha256:aa' } }, '0.25.0'],
])('the release in %s', (image, defaults, version) => expect(versionOfImage(image, defaults)).toBe(version));

describe('a CRD', () => {
  const service = { name: 'karpenter', namespace: 'ops', port: 8443 };
  const stale = {
    strategy: 'Webhook',
    webhook: { clientConfig: { caBundle: 'Y2E=', service: { ...service, path: '/x' } } },
  };
  const crd = (field: object = { type: 'string' }) => ({
    conversion: stale,
    versions: ['v1', 'v1beta1'].map((name) => ({
      name,
      served: true,
      storage: name === 'v1beta1',
      schema: { openAPIV3Schema: { type: 'object', properties: { list: { type: 'array', items: field } } } },
    })),
  });

  test('gets its conversion block replaced whole', () => {
    const other = { ...service, namespace: 'other' };
    const spec = withConversion(crd(), other);
    expect(spec.conversion?.webhook?.clientConfig).toEqual({ service: other });
    expect([conversionServiceOf(spec), spec.versions.length]).toEqual([other, 2]);
  });

  test('serves only its stored version without a webhook, and needs no webhook for one version', () => {
    const spec = withConversion(crd(), undefined);
    expect([spec.conversion, spec.versions.length, storageVersionOf(spec)]).toEqual([undefined, 1, 'v1beta1']);
    expect(withConversion(spec, service).conversion).toBeUndefined();
  });

  test.each([
    ['a description', crd({ type: 'string', description: 'Text' }), true],
    ["the controller's certificate", withConversion(crd(), service), true],
    ['a deep type', crd({ type: 'integer' }), false],
    ['a deep default', crd({ type: 'string', default: 'a' }), false],
    ['the address', withConversion(crd(), { ...service, port: 443 }), false],
    ['the versions', withConversion(crd(), undefined), false],
  ])('that differs in %s has the same fingerprint or not', (_title, spec, isSame) => {
    expect(fingerprintOf(spec) === fingerprintOf(crd())).toBe(isSame);
  });
});

describe('version marks', () => {
  const entry = (manager: string, version: string, fieldsV1: object = {}) => ({
    manager,
    operation: 'Apply',
    apiVersion: `karpenter.sh/${version}`,
    fieldsV1,
  });
  const owner = (apiVersion: string, uid = 'a') => ({ apiVersion, kind: 'NodePool', uid });
  const mend = (metadata: object, version = 'v1') => updatedVersionMarks(versionMarksSchema.parse(metadata), version);

  test('that are right, or of other groups, need no write', () => {
    const ownerReferences = [owner('example.com/v1beta1'), owner('karpenter.sh/v1alpha5', 'b')];
    expect(mend({ managedFields: [entry('argo', 'v1')], ownerReferences })).toEqual({});
  });

  test('are mended in either direction', () => {
    expect(mend({ managedFields: [entry('argo', 'v1beta1')] })).toEqual({ managedFields: [entry('argo', 'v1')] });
    expect(mend({ ownerReferences: [owner('karpenter.sh/v1')] }, 'v1beta1')).toEqual({
      ownerReferences: [owner('karpenter.sh/v1beta1')],
    });
  });

  test('that become twins are merged, and lose no field', () => {
    const managedFields = [
      entry('argo', 'v1beta1', { 'f:spec': { 'f:a': {} } }),
      entry('argo', 'v1', { 'f:spec': { 'f:b': {} } }),
      entry('other', 'v1'),
    ];
    expect(mend({ managedFields, ownerReferences: [owner('karpenter.sh/v1beta1'), owner('karpenter.sh/v1')] })).toEqual(
      {
        managedFields: [entry('argo', 'v1', { 'f:spec': { 'f:a': {}, 'f:b': {} } }), entry('other', 'v1')],
        ownerReferences: [owner('karpenter.sh/v1')],
      },
    );
  });
});

test.each([
  ['Deployment', 'karpenter', false, 'vital'],
  ['Deployment', 'karpenter', true, 'vital'],
  ['Provisioner', 'default', false, 'vital'],
  ['Provisioner', 'default', true, 'toKeep'],
  ['ConfigMap', 'mine', true, 'toKeep'],
  ['ConfigMap', 'config-logging', true, 'neither'],
  ['Role', 'karpenter-dns', false, 'neither'],
])('a dropped %s %s, with extraObjects: %s, is %s', (kind, name, hasExtras, fate) => {
  const dropped = { apiVersion: 'v1', kind, metadata: { name } };
  const service = (namespace?: string) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'karpenter', namespace },
  });
  const valuesBefore = hasExtras ? { extraObjects: [{}] } : {};
  const change = {
    before: [dropped, service()],
    after: [service('ops')],
    valuesBefore,
    namespace: 'ops',
    fullName: 'karpenter',
  };
  expect(droppedObjects(change)).toEqual({
    vital: fate === 'vital' ? [dropped] : [],
    toKeep: fate === 'toKeep' ? [dropped] : [],
  });
});
