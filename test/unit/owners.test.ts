import { describe, expect, test } from '@jest/globals';
import type { PlanContext } from '../../src/features/check.ts';
import { checkOnRoute } from '../../src/features/handoff/checks/off-route.ts';
import { writesDue } from '../../src/features/handoff/pool-change.ts';
import { editsBetween, withEdits } from '../../src/karpenter/owners/edits.ts';
import { ownerOf } from '../../src/karpenter/ownership.ts';
import { rewriteYaml } from '../../src/lib/yaml/index.ts';

const INSTANCE = 'app.kubernetes.io/instance';
const tracked = (id: string) => ({ annotations: { 'argocd.argoproj.io/tracking-id': id } });
const HELM = { 'meta.helm.sh/release-name': 'karpenter', 'meta.helm.sh/release-namespace': 'ns' };
const app = (name: string, namespace?: string) => ({ kind: 'Application' as const, name, namespace });

describe('the owner of a Deployment', () => {
  test.each([
    [
      "nobody, for the chart's own labels",
      { labels: { [INSTANCE]: 'karpenter', 'app.kubernetes.io/managed-by': 'Helm' } },
      [],
      undefined,
    ],
    ['Helm', { annotations: HELM }, [], { kind: 'Helm release', name: 'karpenter', namespace: 'ns' }],
    [
      'Flux, before Helm',
      { annotations: HELM, labels: { 'helm.toolkit.fluxcd.io/name': 'k', 'helm.toolkit.fluxcd.io/namespace': 'flux' } },
      [],
      { kind: 'HelmRelease', name: 'k', namespace: 'flux' },
    ],
    [
      'Terraform, by the name that its Helm writes under',
      { annotations: HELM, managedFields: [{ manager: 'terraform-provider-helm_v2.13.2_x5' }] },
      [],
      { kind: 'Terraform', name: '' },
    ],
    [
      'Argo CD, where it has taken over from Terraform',
      { ...tracked('k:apps/Deployment:ns/karpenter'), managedFields: [{ manager: 'Terraform' }] },
      [],
      app('k'),
    ],
    ['Argo CD by annotation', tracked('team_k:apps/Deployment:ns/karpenter'), [], app('k', 'team')],
    ['nobody, for an annotation copied from another name', tracked('k:apps/Deployment:ns/other'), [], undefined],
    ['nobody, for one copied from another namespace', tracked('k:apps/Deployment:old/karpenter'), [], undefined],
    ['Argo CD by its own label', { labels: { 'argocd.argoproj.io/instance': 'k' } }, [], app('k')],
    ['Argo CD by a label unlike the selector', { labels: { [INSTANCE]: 'prod' } }, [], app('prod')],
    ['Argo CD by label and Application', { labels: { [INSTANCE]: 'karpenter' } }, ['karpenter'], app('karpenter')],
    [
      'Argo CD by label and field manager',
      { labels: { [INSTANCE]: 'karpenter' }, managedFields: [{ manager: 'argocd-controller' }] },
      [],
      app('karpenter'),
    ],
  ])('is %s', (_, marks, applications, owner) => {
    const spec = { selector: { matchLabels: { [INSTANCE]: 'karpenter' } } };
    const metadata = { name: 'karpenter', namespace: 'ns', ...marks };
    expect(ownerOf({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec }, applications)).toEqual(owner);
  });
});

describe('edits to values', () => {
  const before = { image: 'a:1', settings: { aws: { clusterName: 'demo' } }, token: 'secret' };
  const after = { image: { tag: '2' }, settings: { clusterName: 'demo', off: null }, token: 'secret' };

  test('turn one set into the other, and carry nothing that is unchanged', () => {
    const edits = editsBetween(before, after);
    expect(withEdits(before, edits)).toEqual(after);
    expect(withEdits({}, edits)).not.toHaveProperty('token');
  });

  test('remove a key that was null', () => {
    expect(editsBetween({ logConfig: null }, {})).toStrictEqual([{ path: ['logConfig'], value: undefined }]);
  });

  test.each([
    ['# why\nmode: 0755\nold:\n  key: 1\n', { mode: 493, on: 'no' }, '# why\nmode: 0755\n"on": "no"\n'],
    ['a: &x {b: 1}\nc: *x\n', { a: { b: 1 }, c: { b: 2 } }, 'a: &x {b: 1}\nc:\n  b: 2\n'],
    ['', { a: 1 }, 'a: 1\n'],
  ])('keep what they can of the text %j', (text, wanted, result) => {
    expect(rewriteYaml(text, wanted)).toBe(result);
  });
});

test.each([
  ['the operator writes first', [['a', ''], ['a']], ['']],
  ['one owner gets all its rounds at once', [[], ['a'], ['a', 'a']], ['a', 'a', 'a']],
  ["but none that must follow the operator's", [['a'], [''], ['a']], ['a']],
  ["nor another owner's", [['a'], ['b']], ['a']],
])('in rounds of writes to pools, %s', (_, rounds, due) => {
  const writes = rounds.map((round) => round.map((name) => ({ owner: name ? app(name) : undefined, object: {} })));
  expect(writesDue(writes).map(({ owner }) => owner?.name ?? '')).toEqual(due);
});

test.each([
  // Running, declared, verified by this run, stored, target.
  ['0.36.2', '0.36.9', undefined, 'v1beta1', '1.14.1', undefined],
  ['0.36.9', '1.0.14', '0.36.9', 'v1beta1', '1.14.1', undefined],
  ['1.3.3', '1.3.3', undefined, 'v1', '1.14.1', undefined],
  ['0.36.2', '1.14.1', undefined, 'v1beta1', '1.14.1', 'StopSkipped 0.36.9'],
  ['1.14.1', '1.14.1', undefined, 'v1beta1', '1.14.1', 'StopSkipped 1.0.14'],
  ['1.14.1', '1.14.1', '0.36.9', 'v1beta1', '1.0.14', 'StopSkipped 1.0.14'],
  ['1.14.1', '1.14.1', '1.0.14', 'v1', '1.14.1', 'StopSkipped 1.0.14'],
  ['0.36.9', '0.36.9', '1.0.14', 'v1', '1.14.1', 'OwnerWentBack 1.0.14'],
])(
  'an owner that runs %s and declares %s after %s',
  (version, declaredVersion, verifiedVersion, stored, target, finding) => {
    const cluster = {
      owners: { controller: app('k') },
      install: { version, declaredVersion },
      crds: [{ status: { storedVersions: [stored] } }],
    };
    const [found] = checkOnRoute({ cluster, route: { target }, verifiedVersion } as unknown as PlanContext);
    expect(found && `${found.code} ${/Set the chart to (\S+)/.exec(found.remedy)?.[1]}`).toBe(finding);
  },
);
