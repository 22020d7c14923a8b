import { describe, expect, test } from '@jest/globals';
import { messageOfWait } from '../../src/features/handoff/await-charts.ts';
import { crdsAheadFinding } from '../../src/features/handoff/checks/off-route.ts';
import { pendingChangeOf } from '../../src/features/handoff/publication.ts';
import { KUBELET_ANNOTATION } from '../../src/karpenter/conversion/index.ts';
import { routeOf } from '../../src/plan/route.ts';
import { specSchema } from '../../src/api/spec.ts';
import { isAppliedAsBeta } from '../../src/observe/applied-version.ts';
import { observeSync } from '../../src/observe/owner-sync.ts';
import { outlinePlan } from '../../src/plan/assumed/outline.ts';
import { commitsOf } from '../../src/plan/commits.ts';

test.each([
  ['1.5.8', '1.14.1', ['crds+controller']],
  ['1.14.0', '1.14.1', ['crds+controller']],
  ['1.14.1', '1.13.1', ['crds+controller']],
  ['1.14.1', '1.0.14', ['crds', 'controller']],
  ['0.36.2', '0.37.8', ['crds', 'controller', 'crds']],
  ['0.36.2', '1.14.1', ['controller', 'crds', 'crds', 'controller', 'pools', 'crds+controller']],
])('the commits from %s to %s are %j', (from, targetVersion, expected) => {
  const spec = specSchema.parse({ targetVersion, karpenter: { managedBy: 'External' } });
  const steps = outlinePlan(routeOf(from, targetVersion), spec, new Date()).hops.flatMap((hop) => hop.steps);
  const pools = [{ raw: { metadata: { labels: { 'argocd.argoproj.io/instance': 'pools' } } } }];
  const cluster = { pools, classes: [], provisioners: [], nodeTemplates: [] };
  const parts = { crds: /karpenter-crd/, controller: /karpenter \d/, pools: /pools/ };
  const partsOf = ({ change }) =>
    Object.keys(parts)
      .filter((part) => parts[part].test(change))
      .join('+');
  expect(commitsOf(steps, { findings: [], managedBy: 'External', cluster }).map(partsOf)).toEqual(expected);
});

describe("an owner's state", () => {
  const chart = { name: 'karpenter', version: '1.14.1' };
  const crd = { spec: { versions: [{ name: 'v2', served: true, storage: true }] } };
  /** Serves the owners' objects by name, as the two reads that the code makes. */
  const kubeWith = (objects) => ({
    async *pages(_type, _schema, { fieldSelector }) {
      yield objects.filter(({ metadata }) => fieldSelector === `metadata.name=${metadata.name}`);
    },
    get: async ({ kind, name }) =>
      kind === 'CustomResourceDefinition' ? crd : objects.find(({ metadata }) => metadata.name === name),
  });
  const stateOf = async (kind, objects) => {
    const owner = { kind, name: 'k', namespace: 'gitops' };
    const sync = await observeSync(kubeWith(objects), [{ owner, chart }], { token: 'hunter2-secret' });
    return sync && [sync.state, sync.message].filter(Boolean).join(' / ');
  };
  const metadata = { name: 'k', namespace: 'gitops', generation: 2 };
  const application = (
    status,
    source = { chart: 'karpenter', targetRevision: '1.14.1' },
    syncPolicy = { automated: {} },
  ) => ({
    ...{ apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata, spec: { source, syncPolicy }, status },
  });
  const OUT = { status: 'OutOfSync', revision: 'b' };
  const ended = (phase, revision = 'b') => ({
    sync: OUT,
    operationState: { phase, message: 'why', syncResult: { revision } },
  });
  const ARGO = 'Argo CD Application gitops/k';

  test.each([
    [
      'asks for the old chart',
      application(ended('Failed'), { chart: 'karpenter', targetRevision: '1.5.8' }),
      `NotCommitted / ${ARGO}: It asks for karpenter 1.5.8`,
    ],
    ['has synced a wrapper', application({ sync: { status: 'Synced' } }, { path: 'chart' }), 'NotCommitted'],
    ['only drifts', application(ended('Succeeded')), 'NotCommitted'],
    ['syncs', application(ended('Running')), `Applying / ${ARGO}: why`],
    ['failed on an earlier revision', application(ended('Failed', 'a')), 'Applying'],
    [
      'is synced by hand',
      application({ sync: OUT }, undefined, {}),
      `Applying / ${ARGO}: It is OutOfSync, and waits for someone to sync it`,
    ],
    ['has given up', application(ended('Failed')), `Failed / ${ARGO}: why`],
    [
      'retries for ever',
      application({ operationState: { phase: 'Running', retryCount: 9, message: 'why' } }),
      `Failed / ${ARGO}: why`,
    ],
    [
      'cannot render, and quotes values',
      application({
        conditions: [
          { type: 'ComparisonError', message: '`helm template --set a.b=p w --include-crds` failed: hunter2-secret' },
        ],
      }),
      `Failed / ${ARGO}: \`helm template --set a.b=[value] --include-crds\` failed: [token]`,
    ],
    ['has no status', application(undefined), undefined],
  ])('of an Application that %s', async (_, object, expected) => {
    expect(await stateOf('Application', [object])).toBe(expected);
  });

  const ready = (status, reason, observedGeneration = 2, message = 'why') => ({
    observedGeneration,
    conditions: [{ type: 'Ready', status, reason, message }],
  });
  const FETCHING = "HelmChart 'gitops/k' is not ready: latest generation of object has not been reconciled";
  const release = (status, version = '1.14.1', labels = {}) => ({
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    metadata: { ...metadata, labels },
    spec: { chart: { spec: { chart: 'karpenter', version } } },
    status,
  });
  const FLUX = 'Flux HelmRelease gitops/k';

  test.each([
    ['is ready', release(ready('True')), 'NotCommitted'],
    ['has not seen the edit', release(ready('True', 'UpgradeSucceeded', 1)), 'Applying'],
    ['upgrades', release(ready('Unknown', 'Progressing')), `Applying / ${FLUX}: why`],
    ['waits for another', release(ready('False', 'DependencyNotReady')), `Applying / ${FLUX}: why`],
    ['waits for its chart', release(ready('False', 'SourceNotReady', 1, FETCHING)), `Applying / ${FLUX}: ${FETCHING}`],
    ['cannot get its chart', release(ready('False', 'SourceNotReady', 1)), `Failed / ${FLUX}: why`],
    ['has failed', release(ready('False', 'UpgradeFailed', 1)), `Failed / ${FLUX}: why`],
  ])('of a HelmRelease that %s', async (_, object, expected) => {
    expect(await stateOf('HelmRelease', [object])).toBe(expected);
  });

  test('is the failure of whoever applies its object', async () => {
    const labels = { 'kustomize.toolkit.fluxcd.io/name': 'root', 'kustomize.toolkit.fluxcd.io/namespace': 'gitops' };
    const root = { metadata: { ...metadata, name: 'root' }, status: ready('False', 'BuildFailed') };
    expect(await stateOf('HelmRelease', [release(ready('True'), '1.5.8', labels), root])).toBe(
      'Failed / Flux Kustomization gitops/root: why',
    );
  });

  test('is not known on a hub', async () => {
    expect(await stateOf('Application', [])).toBeUndefined();
  });
});

test.each([
  // Served, with the stored one first. Then the chart's version, the release that is due, and whether the webhook is on.
  [['v1beta1'], '0.36.2', '0.36.9', false, undefined],
  [['v1beta1', 'v1'], '0.36.9', '0.36.9', true, undefined],
  [['v1beta1', 'v1'], '0.36.9', '0.36.9', false, 'does not run yet'],
  [['v1', 'v1beta1'], undefined, '0.36.9', true, 'store v1'],
  [['v1', 'v1beta1'], '1.0.14', '1.0.14', true, undefined],
  [['v1'], undefined, '1.0.14', true, 'no longer serve v1beta1'],
  [['v1'], '1.14.1', '1.8.8', false, 'their chart is at 1.14.1'],
  [['v1'], '1.x', '1.8.8', false, undefined],
])(
  'CRDs that serve %j, from chart %s, when %s is due (webhook: %s)',
  (served, chartVersion, due, hasWebhook, words) => {
    const conversion = { strategy: 'Webhook', webhook: { clientConfig: { service: { name: 'k', namespace: 'k' } } } };
    const versions = served.map((name, index) => ({ name, served: true, storage: index === 0 }));
    const crds = [
      {
        metadata: { name: 'nodepools.karpenter.sh' },
        spec: { versions, conversion: served.length > 1 ? conversion : undefined },
      },
    ];
    expect(crdsAheadFinding({ crds, chartVersion, due, hasWebhook })?.message).toEqual(
      words && expect.stringContaining(words),
    );
  },
);

test.each([
  ['kustomize-controller', 'v1', true],
  // Its provider applies the annotations of the object that it has imported, whatever its manifest says.
  ['Terraform', 'v1', false],
  ['Terraform', 'v1beta1', true],
])('a pool that %s has applied as %s, with the kubelet annotation, must be converted: %s', (manager, version, must) => {
  const reference = version === 'v1' ? { 'f:group': {} } : { 'f:name': {} };
  const fieldsV1 = {
    'f:metadata': { 'f:annotations': { [`f:${KUBELET_ANNOTATION}`]: {} } },
    'f:spec': { 'f:template': { 'f:spec': { 'f:nodeClassRef': reference } } },
  };
  // By then the run has updated the version in the entry.
  const managedFields = [{ manager, operation: 'Apply', apiVersion: 'karpenter.sh/v1', fieldsV1 }];
  const pool = { kind: 'NodePool', raw: { metadata: { managedFields } } };
  expect(isAppliedAsBeta(pool, () => undefined)).toBe(must);
});

test.each([
  ['the controller has come first', '1.5.8', '1.14.1', { crdLag: 'CRDs' }, true],
  ['the CRDs have come first', '1.5.8', '1.14.1', { controllerLag: 'image' }, false],
  ['neither has come', '1.5.8', '1.14.1', { crdLag: 'CRDs', controllerLag: 'image' }, false],
  ['an older controller has come first', '1.14.1', '1.5.8', { crdLag: 'CRDs' }, false],
])('a shared commit warns of launches that fail, when %s: %s to %s', (_, from, version, lags, warns) => {
  const message = messageOfWait('Flux', { from, version, crds: {}, controller: {} }, lags);
  expect(message.includes('unable to launch nodes until its CRDs are applied')).toBe(warns);
});

test('an Application that is known with and without its namespace is named once', () => {
  const owner = { kind: 'Application', name: 'karpenter' };
  const change = pendingChangeOf({ owners: [{ ...owner, namespace: 'argocd' }, owner] }, { summary: '' }, []);
  expect(change.owner).toBe('Argo CD Application argocd/karpenter');
});
