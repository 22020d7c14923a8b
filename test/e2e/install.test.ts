import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { upstreamPath } from '../sandbox/upstream.ts';
import { describeWith } from '../support/needs.ts';
import { EVERY_OPTION, objectsIn, OPERATOR_CHART, renderOperator } from '../support/operator-chart.ts';
import { type ControlPlane, OPERATOR_USER, startControlPlane } from '../support/sandbox.ts';

const NAMESPACE = 'karpenter-upgrade';
const DEPLOY = join(PROJECT_ROOT, 'deploy');
let cluster: ControlPlane;

beforeAll(async () => {
  cluster = await startControlPlane();
});
afterAll(() => cluster?.stop());

describe('the chart', () => {
  test('installs, and an uninstall keeps the CRD and its resources', async () => {
    const values = join(cluster.dir, 'values.json');
    writeFileSync(values, JSON.stringify(EVERY_OPTION));
    await cluster.helm('install', 'any-name', OPERATOR_CHART, '-n', 'tools', '--create-namespace', '-f', values);
    await cluster.waitFor('the CRD', () => cluster.kubectl('apply', '-f', join(DEPLOY, 'flux/upgrade')));
    await expect(cluster.helm('install', 'second', OPERATOR_CHART, '--set=crd.install=false')).rejects.toThrow(
      /ClusterRole "karpenter-upgrade".* exists/,
    );
    await cluster.helm('uninstall', 'any-name', '-n', 'tools');
    expect(await cluster.list('/apis/apps/v1/deployments')).toEqual([]);
    expect(await cluster.list('/apis/karpenter-upgrade.dev/v1alpha1/karpenterupgrades')).toHaveLength(1);
  });
});

describe('the plain manifests', () => {
  beforeAll(() => cluster.kubectl('apply', '-f', join(PROJECT_ROOT, 'crds'), '-f', DEPLOY));

  const admit = (spec: object) =>
    cluster.post(`/api/v1/namespaces/${NAMESPACE}/pods?dryRun=All`, { metadata: { name: 'operator' }, spec });

  test('make pods that the restricted Pod Security level admits, with every option too', async () => {
    const plain = await cluster.get(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/karpenter-upgrade`);
    for (const { spec } of [plain, (await renderOperator(EVERY_OPTION)).of('Deployment')]) {
      await expect(admit(spec.template.spec)).resolves.toMatchObject({ kind: 'Pod' });
    }
    await expect(admit({ ...plain.spec.template.spec, securityContext: {} })).rejects.toThrow(/restricted/);
  });

  test.each([
    [true, 'delete', 'customresourcedefinitions.apiextensions.k8s.io', 'machines.karpenter.sh', ''],
    [false, 'delete', 'customresourcedefinitions.apiextensions.k8s.io', 'nodeclaims.karpenter.sh', ''],
    [false, 'patch', 'customresourcedefinitions.apiextensions.k8s.io', 'certificates.cert-manager.io', ''],
    [false, 'delete', 'validatingwebhookconfigurations.admissionregistration.k8s.io', 'gatekeeper', ''],
    [false, 'delete', 'deployments.apps', 'karpenter', 'kube-system'],
    [false, 'deletecollection', 'nodeclaims.karpenter.sh', '', ''],
    [true, 'create', 'pods', '', NAMESPACE],
    [false, 'delete', 'pods', 'web', 'default'],
    [false, 'update', 'leases.coordination.k8s.io', 'karpenter-leader-election', 'kube-system'],
    [false, 'patch', 'applications.argoproj.io', 'karpenter', 'argocd'],
    [false, 'patch', 'helmreleases.helm.toolkit.fluxcd.io', 'karpenter', 'flux-system'],
    [false, 'create', 'karpenterupgrades.karpenter-upgrade.dev', '', ''],
  ])('answer %s when the operator would %s %s %s', async (allowed, verb, type, name, namespace) => {
    const [resource, ...group] = type.split('.');
    const resourceAttributes = { verb, resource, group: group.join('.'), name, namespace };
    const review = { spec: { user: OPERATOR_USER, resourceAttributes } };
    const { status } = await cluster.post('/apis/authorization.k8s.io/v1/subjectaccessreviews', review);
    expect(status.allowed).toBe(allowed);
  });

  describeWith(upstreamPath('flux'), "Argo CD's and Flux's published CRDs")('and the GitOps examples', () => {
    const yamlIn = (folder: string) =>
      readdirSync(folder, { recursive: true, encoding: 'utf8' })
        .filter((file) => file.endsWith('.yaml'))
        .flatMap((file) => objectsIn(readFileSync(join(folder, file), 'utf8')));

    test('pass the published CRDs, with no unknown field', async () => {
      const crds = [['argo-cd'], ['flux'], ['karpenter', '1.14.1', 'crds']].map((path) => upstreamPath(...path)!);
      await cluster.apply(crds.flatMap(yamlIn));
      for (const name of ['argocd', 'flux-system']) await cluster.post('/api/v1/namespaces', { metadata: { name } });

      // The ConfigMap patch has no kind, and the Kustomization CRD is not among the published files.
      const examples = ['argocd', 'flux'].flatMap((tool) => yamlIn(join(DEPLOY, tool)));
      const items = examples.filter(({ kind }) => kind && kind !== 'Kustomization');
      const file = join(cluster.dir, 'examples.json');
      writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
      const accepted = await cluster.kubectl('apply', '--dry-run=server', '--validate=strict', '-o=name', '-f', file);
      expect(accepted.trim().split('\n')).toHaveLength(7);
    });

    test('give the chart values that it accepts', async () => {
      const [application, set] = ['application', 'applicationset'].map(
        (name) => objectsIn(readFileSync(join(DEPLOY, 'argocd', `${name}.yaml`), 'utf8'))[0],
      );
      const release = yamlIn(join(DEPLOY, 'flux/operator')).find(({ kind }) => kind === 'HelmRelease');
      const fromArgo = [application, set.spec.template].map(({ spec }) => spec.sources[0].helm.valuesObject);
      for (const values of [...fromArgo, release.spec.values]) {
        expect((await renderOperator(values)).of('Deployment')).toBeDefined();
      }
    });
  });
});
