import { execFileSync } from 'node:child_process';
import { describe, expect, test } from '@jest/globals';
import { parse, parseAllDocuments } from 'yaml';
import { crdChartValues, valuesForHop } from '../../../src/karpenter/hop-values.ts';
import { editsBetween } from '../../../src/karpenter/owners/edits.ts';
import { Checkout } from '../../../src/repository/checkout.ts';
import { filesInDirectory } from '../../../src/repository/files.ts';
import { editForRun } from '../../../src/repository/run/edit.ts';
import { scan } from '../../../src/repository/scan.ts';
import { checkouts, helmRelease, indented, readFiles, writeFiles, type Files } from '../../support/checkouts.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const SERVICE = { name: 'karpenter', namespace: 'autoscaling', port: 8443 };
const LIVE = { settings: { clusterName: 'demo' } };
const RULE = { group: '', kind: 'Secret', name: 'karpenter-cert', jsonPointers: ['/data'] };

function controller(from: string, to: string, live: Record<string, unknown> = LIVE, more = {}) {
  const { values } = valuesForHop({ from, to, values: live, overrides: {} });
  const release = { name: 'karpenter', namespace: 'autoscaling' };
  return { name: 'karpenter', version: to, from, release, values, valueEdits: editsBetween(live, values), ...more };
}

function crds(version: string, more = {}) {
  const values = crdChartValues(version, SERVICE);
  const { webhook, ...others } = values;
  const valueEdits = [{ path: ['webhook'], value: webhook }, ...editsBetween({}, others)];
  const release = { name: 'karpenter-crd', namespace: 'autoscaling' };
  return { name: 'karpenter-crd', version, release, values, valueEdits, ...more };
}

async function edit(files: Files | string, edits: object, request = {}) {
  const dir = typeof files === 'string' ? files : writeFiles(scratch(), files);
  const checkout = new Checkout(filesInDirectory(dir));
  const result = await editForRun(checkout, { edits: { owners: [], ...edits }, overrides: {}, ...request });
  const changed = Object.fromEntries(checkout.changes().map(({ path, after }) => [path, after]));
  writeFiles(dir, changed);
  const [install] = (await scan(new Checkout(filesInDirectory(dir)))).installs;
  const versions = [install?.version, install?.crds?.pin.place.text];
  return { dir, changed: Object.keys(changed), files: readFiles(dir), versions, ...result };
}

const documentsOf = (text: string) => parseAllDocuments(text).map((one) => one.toJS());

const application = (version: string, values: string) => `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: karpenter
spec:
  project: default
  destination:
    name: in-cluster
    namespace: autoscaling
  source:
    repoURL: public.ecr.aws/karpenter
    chart: karpenter
    targetRevision: ${version}
    helm:
      valuesObject:
${indented(values, 8)}
`;
const named = (cluster: string) => `settings:\n  clusterName: ${cluster}\n`;

describe.each(Object.entries(checkouts('https://charts.example')))('%s', (_, { files }) => {
  test('takes the changes of two hops one by one, and none of them twice', async () => {
    const dir = writeFiles(scratch(), files);
    const old = { replicas: 3, settings: { aws: { clusterName: 'demo', interruptionQueueName: 'interruptions' } } };
    const first = controller('0.32.10', '0.37.8', old);
    const steps = [[first], [crds('0.37.8')], [crds('1.0.14')], [controller('0.37.8', '1.0.14', first.values)]];
    let last;
    for (const charts of steps) {
      last = await edit(dir, { charts });
      expect((await edit(dir, { charts })).files).toEqual(last.files);
    }
    expect(last!.versions).toEqual(['1.0.14', '1.0.14']);
    const [before, after] = [files, last!.files].map((all) => Object.values(all).join(''));
    for (const kept of before.match(/#.*|\$\{.*\}|\{\{.*\}\}|var\.\w+/g) ?? []) expect(after).toContain(kept);
  });
});

describe('an Application', () => {
  const files = { 'app.yaml': application('0.36.2', named('demo')) };

  test('skips its CRDs and ignores what Karpenter writes, until the tidy-up', async () => {
    const charts = [controller('0.36.2', '0.36.9', LIVE, { ignore: { add: [RULE], remove: [] } })];
    const { dir, files: after, remaining } = await edit(files, { charts });
    const { spec } = parse(after['app.yaml']);
    expect(spec.source.helm).toMatchObject({ skipCrds: true, valuesObject: { webhook: { enabled: true } } });
    expect([spec.ignoreDifferences, remaining]).toEqual([[RULE], []]);

    const tidy = [controller('0.36.9', '0.36.9', charts[0].values, { ignore: { add: [], remove: [RULE] } })];
    const tidied = await edit(dir, { charts: tidy }, { purpose: 'TidyUp' });
    expect(tidied.files['app.yaml']).not.toContain('ignoreDifferences');
  });

  test('gets CRDs that go ahead of the controller at their own version', async () => {
    const { versions } = await edit({ 'app.yaml': application('0.37.8', named('demo')) }, { charts: [crds('1.0.14')] });
    expect(versions).toEqual(['0.37.8', '1.0.14']);
  });

  test('gets the values of the resource', async () => {
    const overrides = { logLevel: 'error', replicas: 5 };
    const valueEdits = editsBetween({}, overrides);
    const charts = [controller('0.36.2', '0.36.9', LIVE, { valueEdits })];
    const { files: after } = await edit(files, { charts }, { overrides });
    expect(parse(after['app.yaml']).spec.source.helm.valuesObject).toMatchObject(overrides);
  });

  test('is refused when it is not on the hop', async () => {
    await expect(edit(files, { charts: [controller('1.0.14', '1.14.1')] })).rejects.toThrow(
      /is at 0\.36\.2, but the change is from 1\.0\.14 to 1\.14\.1/,
    );
  });

  test("is chosen by its cluster's name", async () => {
    const both = { 'a/app.yaml': application('0.36.2', named('a')), 'b/app.yaml': application('0.36.2', named('b')) };
    const edits = { charts: [controller('0.36.2', '0.36.9')] };
    expect((await edit(both, edits, { clusterName: 'b' })).changed).toEqual(['b/app.yaml']);
    await expect(edit(both, edits, { clusterName: 'c' })).rejects.toThrow(/No install .* is for the cluster c/);
    await expect(edit(both, edits)).rejects.toThrow(/There are 2 installs/);
  });
});

describe('values from a Secret', () => {
  const release = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: karpenter
spec:
  chart:
    spec:
      chart: karpenter
      version: 0.36.2
      sourceRef: { kind: HelmRepository, name: karpenter }
  valuesFrom:
    - { kind: Secret, name: values }
`;

  test('reach neither Git nor a message', async () => {
    const env = [
      { name: 'TOKEN', value: 'hunter2' },
      { name: 'DISABLE_WEBHOOK', value: 'true' },
    ];
    const charts = [controller('0.36.2', '0.36.9', { ...LIVE, controller: { env } })];
    expect(JSON.stringify(charts[0].valueEdits)).toContain('hunter2');
    const result = await edit({ 'release.yaml': release }, { charts });
    expect(JSON.stringify(result)).not.toContain('hunter2');
    expect(result.remaining).toEqual([expect.stringMatching(/Set controller\.env where.*`status --changes`/)]);
    const { remaining } = await edit({ 'release.yaml': release }, { charts }, { purpose: 'CatchUp' });
    expect(remaining).toEqual([expect.stringContaining('`helm get values karpenter -n autoscaling`')]);
  });

  test('are not overridden by an old default', async () => {
    const live = { ...LIVE, controller: { metrics: { port: 9000 } } };
    const files = { 'release.yaml': release.replace('0.36.2', '0.37.8') };
    const [own, defaults] = [live, LIVE].map((values) => ({ charts: [controller('0.37.8', '1.0.14', values)] }));
    expect((await edit(files, own)).files['release.yaml']).not.toContain('8000');
    expect((await edit(files, defaults)).files['release.yaml']).toContain('port: 8000');
  });
});

test("a wrapper chart's lock is the one that Helm writes", async () => {
  const chart = (name: string, version: string) => `apiVersion: v2\nname: ${name}\nversion: ${version}\n`;
  const dir = writeFiles(scratch(), {
    'other/Chart.yaml': chart('other', '2.1.0'),
    'wrapper/values.yaml': `karpenter:\n${indented(named('demo'), 2)}\n`,
    'wrapper/Chart.yaml': `${chart('wrapper', '1.0.0')}dependencies:
  - { name: other, version: '>=2.0.0 <3', repository: 'file://../other', tags: [a], alias: second }
  - { name: karpenter, version: 1.5.8, repository: 'oci://127.0.0.1:9/karpenter', condition: karpenter.enabled }
`,
    'wrapper/Chart.lock': `dependencies:
- name: other
  repository: file://../other
  version: 2.1.0
- name: karpenter
  repository: oci://127.0.0.1:9/karpenter
  version: 1.5.8
digest: sha256:0
generated: "2026-01-01T00:00:00Z"
`,
  });
  const build = () => {
    const env = { PATH: process.env.PATH, HOME: scratch() };
    try {
      return execFileSync('helm', ['dependency', 'build', `${dir}/wrapper`], { env, stdio: 'pipe' });
    } catch (error) {
      return String(error);
    }
  };
  expect(build()).toContain('out of sync');
  const { remaining } = await edit(dir, { charts: [crds('1.14.1'), controller('1.5.8', '1.14.1')] });
  expect(remaining.join()).not.toContain('Chart.lock');
  // Helm accepts the lock, and goes on to the registry, which is not there.
  expect(build()).toMatch(/could not download oci:.*karpenter/);
});

describe('pools', () => {
  const pool = (name: string, kubelet = '') => `apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: ${name} # ours
spec:
  template:
    spec:
      nodeClassRef:
        name: default
      requirements: []
${kubelet}`;
  const nodeClass = `apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata:
  name: default
spec:
  amiFamily: AL2
  subnetSelectorTerms: [{ id: subnet-1 }]
  securityGroupSelectorTerms: [{ id: sg-1 }]
  role: \${ROLE}
`;
  const published = (kind: string, name: string, spec: object, annotations = {}) => ({
    apiVersion: kind === 'NodePool' ? 'karpenter.sh/v1' : 'karpenter.k8s.aws/v1',
    kind,
    metadata: { name, annotations },
    spec,
  });
  const using = (name: string) => ({ template: { spec: { nodeClassRef: { name } } } });

  test.each([
    ['a', 'b'],
    ['b', 'a'],
  ])('are converted as the run splits their class: %s keeps it', async (keeper, leaver) => {
    const files = {
      'pools.yaml': [nodeClass, pool('a'), pool('b', '      kubelet:\n        maxPods: 42\n')].join('---\n'),
    };
    const copy = `default-${leaver}`;
    const objects = [
      published('EC2NodeClass', copy, { role: 'filled-in' }, { 'karpenter-upgrade.dev/split-from': 'default' }),
      published('NodePool', leaver, using(copy)),
      published('NodePool', keeper, using('default')),
    ];
    const result = await edit(files, { objects });
    const after = documentsOf(result.files['pools.yaml']);
    const classOf = (name: string) => after.find((one) => one.metadata.name === name).spec.template.spec.nodeClassRef;
    expect([classOf(keeper).name, classOf(leaver).name]).toEqual(['default', copy]);
    expect(after.map(({ metadata }) => metadata.name).sort()).toEqual(['a', 'b', 'default', copy]);
    expect(result.files['pools.yaml']).not.toContain('filled-in');
    expect(result.remaining).toEqual([]);
  });

  test('that are in another repository are named', async () => {
    const files = { 'app.yaml': application('1.0.14', named('demo')) };
    const { changed, remaining } = await edit(files, { objects: [published('NodePool', 'a', using('default'))] });
    expect([changed, remaining]).toEqual([[], [expect.stringMatching(/^NodePool a: .*not in this checkout/)]]);
  });

  test('a Provisioner is fenced beside its successor, and later removed', async () => {
    const provisioner = { apiVersion: 'karpenter.sh/v1alpha5', kind: 'Provisioner', metadata: { name: 'a' } };
    const text = 'apiVersion: karpenter.sh/v1alpha5\nkind: Provisioner\nmetadata:\n  name: a\nspec:\n  weight: 1\n';
    const successor = { ...published('NodePool', 'a', using('default')), apiVersion: 'karpenter.sh/v1beta1' };
    const { dir, files } = await edit({ 'pools.yaml': text }, { objects: [provisioner, successor] });
    expect(documentsOf(files['pools.yaml'])).toMatchObject([
      { spec: { limits: { resources: { cpu: '0' } } } },
      successor,
    ]);
    const removed = await edit(dir, { removals: [{ kind: 'Provisioner', name: 'a' }] });
    expect(documentsOf(removed.files['pools.yaml'])).toEqual([successor]);
  });

  test('after a run in place, Terraform imports what exists, and the tidy-up takes those blocks out', async () => {
    const values = `  values = [<<-EOT\n${indented(named('demo'), 4)}\n  EOT\n  ]`;
    const own = 'import {\n  to = aws_iam_role.karpenter\n  id = "karpenter"\n}\n';
    const manifest = `resource "kubernetes_manifest" "a" {\n  manifest = yamldecode(<<-EOT\n${indented(pool('a'), 4)}\n  EOT\n  )\n}\n`;
    const retired = 'removed {\n  from = kubernetes_manifest.retired\n}\n\n';
    const files = { 'main.tf': `${own}\n${helmRelease('"0.36.2"', values)}`, 'pools.tf': retired + manifest };
    const charts = [crds('1.14.1', { isInstalled: true }), controller('0.36.2', '1.14.1')];
    const objects = [published('NodePool', 'a', using('default'))];
    const caughtUp = await edit(files, { charts, objects }, { purpose: 'CatchUp' });
    expect(caughtUp.versions).toEqual(['1.14.1', '1.14.1']);
    expect(caughtUp.remaining).toEqual([expect.stringMatching(/top folder.*state rm kubernetes_manifest\.a$/)]);
    expect(caughtUp.files['main.tf']).toMatch(/port: 8000[^]*id = "autoscaling\/karpenter-crd"/);
    expect(caughtUp.files['pools.tf']).toMatch(/^removed \{\n {2}from = kubernetes_manifest\.a$[^]*^import \{/m);

    const { files: tidied } = await edit(caughtUp.dir, {}, { purpose: 'TidyUp' });
    expect(tidied['main.tf'].match(/^import \{[^}]*\}\n/gm)).toEqual([own]);
    const [before, pools] = tidied['pools.tf'].split(retired);
    expect(before).toBe('');
    expect(pools).toMatch(/^resource "kubernetes_manifest" "a_v1" \{[^]*prevent_destroy = true\n {2}\}\n\}\n$/);
    expect(pools).not.toMatch(/^(removed|import) /m);
  });
});
