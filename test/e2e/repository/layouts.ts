// Each layout is rendered by its own tool before and after `edit`, from a chart repository on loopback.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { findInstaller, repositoryTools } from '../../../scripts/toolchain.js';
import { sampleOf } from '../../faults/seeded.ts';
import { miniatureMirror } from '../../sandbox/charts/index.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { outputOf, run } from '../../sandbox/programs.ts';
import { checkouts, readFiles, writeFiles } from '../../support/checkouts.ts';
import { startWebServer } from '../../support/loopback.ts';
import { objectsOf } from '../../support/manifests.ts';
import { describeWith } from '../../support/needs.ts';
import { startControlPlane } from '../../support/sandbox.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const VERSIONS = ['v0.32.10', '0.37.8'];
const cli = (...args: string[]) =>
  run(process.execPath, [join(PROJECT_ROOT, 'bin/karpenter-upgrade.js'), ...args], { env: {} });

export const LAYOUTS = Object.keys(checkouts(''));
const isTerraform = (name: string) => name.startsWith('Terraform');
/** OpenTofu is slow to start, so CI takes a sample of Terraform's layouts. */
export const IN_CI = [
  ...sampleOf(LAYOUTS.filter(isTerraform), 2, String),
  ...LAYOUTS.filter((name) => !isTerraform(name)),
];

/** The proofs show that a plainer edit would have done harm. */
export function testLayouts(names: string[], { withProofs = false } = {}) {
  const describe = describeWith(findInstaller(), 'micromamba, to install OpenTofu and helmfile');
  describe('edit, judged by the real tools', () => defineTests(names, withProofs));
}

function defineTests(names: string[], withProofs: boolean) {
  let tools, mirror: string, server, url: string;
  const archive = (chart: string, version: string) => join(mirror, version.replace('v', ''), `${chart}.tgz`);

  beforeAll(async () => {
    tools = repositoryTools(PROJECT_ROOT);
    mirror = (await miniatureMirror()).dir;
    const entries = (name: string) => [
      name,
      VERSIONS.map((version) => ({ apiVersion: 'v2', name, version, urls: [`${version}/${name}.tgz`] })),
    ];
    const index = stringify({
      apiVersion: 'v1',
      entries: Object.fromEntries(['karpenter', 'karpenter-crd'].map(entries)),
    });
    server = await startWebServer((request, response) => {
      const [, version, chart] = /^\/(v?[\d.]+)\/([\w-]+)\.tgz$/.exec(request.url!) ?? [];
      response.end(chart ? readFileSync(archive(chart, version!)) : index);
    });
    url = `http://127.0.0.1:${server.port}`;
  }, 900_000);
  afterAll(() => server?.stop());

  /** Runs programs in a copy, so that what they download is not taken for part of the checkout. */
  function workIn(checkout: string, { helm2 = false } = {}) {
    const [cwd, home] = [scratch(), scratch()];
    cpSync(checkout, cwd, { recursive: true });
    const plugins = join(helm2 ? tools.helm2 : tools.bin, '../plugins');
    writeFileSync(
      join(home, '.tofurc'),
      `provider_installation {\n  filesystem_mirror {\n    path = "${plugins}"\n  }\n}\n`,
    );
    const providers = 'helm = { source = "registry.terraform.io/hashicorp/helm" }';
    const env = { PATH: `${process.env.PATH}:${tools.bin}`, HOME: home, HELMFILE_UPGRADE_NOTICE_DISABLED: '1' };
    const tool = (program: string, ...args: string[]) => outputOf(program, args, { cwd, env });
    return { cwd, tool, providers };
  }

  async function helmTemplate({ chart, version, name, namespace, values = [], set = [], skipCrds = true }) {
    const { cwd, tool } = workIn(scratch());
    const files = values.flatMap(
      (text, index) => (writeFileSync(join(cwd, `${index}.yaml`), text), ['-f', `${index}.yaml`]),
    );
    const sets = set.flatMap(({ name, value }) => ['--set', `${name}=${value}`]);
    return tool(
      'helm',
      'template',
      name,
      archive(chart, version),
      '-n',
      namespace,
      ...files,
      ...sets,
      ...(skipCrds ? [] : ['--include-crds']),
    );
  }
  const renderAll = async (releases) => (await Promise.all(releases.map(helmTemplate))).join('\n---\n');

  async function terraform(checkout: string) {
    const { cwd, tool, providers } = workIn(checkout, {
      helm2: readFileSync(join(checkout, 'main.tf'), 'utf8').includes('set {'),
    });
    writeFiles(cwd, { 'providers.tf': `terraform {\n  required_providers {\n    ${providers}\n  }\n}\n` });
    await tool('tofu', 'fmt', '-check', '-diff');
    await tool('tofu', 'init');
    await tool('tofu', 'plan', '-out=plan');
    const { root_module, outputs } = JSON.parse(await tool('tofu', 'show', '-json', 'plan')).planned_values;
    const inputs = outputs?.inputs.value;
    const releases = (root_module.resources ?? []).map(({ values }) => ({
      ...values,
      values: values.values ?? [],
      set: values.set ?? [],
    }));
    return renderAll([
      ...releases,
      ...(inputs ? [{ ...inputs, name: 'karpenter', chart: 'karpenter', version: inputs.chart_version }] : []),
    ]);
  }

  /** Argo CD runs `helm template` on each source, with these arguments. */
  function argoCd(checkout: string) {
    const objects = Object.values(readFiles(checkout))
      .flatMap(objectsOf)
      .filter(({ kind }) => kind?.startsWith('Application'));
    const specs = objects.flatMap(({ spec }) =>
      spec.template
        ? spec.generators[0].list.elements.map((element) =>
            JSON.parse(JSON.stringify(spec.template.spec).replace(/\{\{(\w+)\}\}/g, (_, key) => element[key])),
          )
        : [spec],
    );
    const releaseOf = ({ chart, targetRevision, helm }, namespace: string) => ({
      ...{ chart, namespace, version: targetRevision, name: helm.releaseName, skipCrds: helm.skipCrds ?? false },
      set: helm.parameters ?? [],
      values: [
        ...(helm.valueFiles ?? []).map((file) => readFileSync(file.replace('$git', checkout), 'utf8')),
        helm.valuesObject ? stringify(helm.valuesObject) : (helm.values ?? ''),
      ],
    });
    return renderAll(
      specs.flatMap((spec) =>
        (spec.sources ?? [spec.source])
          .filter(({ chart }) => chart)
          .map((source) => releaseOf(source, spec.destination.namespace)),
      ),
    );
  }

  async function flux(checkout: string) {
    const objects = objectsOf(await workIn(checkout).tool('kubectl', 'kustomize'));
    const find = ({ kind, name }) => objects.find((object) => object.kind === kind && object.metadata.name === name);
    const releaseOf = ({ metadata, spec }) => {
      const oci = spec.chartRef && find(spec.chartRef).spec;
      expect((spec.dependsOn ?? []).filter(({ name }) => !find({ kind: 'HelmRelease', name }))).toEqual([]);
      return {
        ...(oci ? { chart: oci.url.split('/').at(-1), version: oci.ref.tag } : spec.chart.spec),
        ...{ name: spec.releaseName ?? metadata.name, namespace: metadata.namespace },
        values: [
          ...(spec.valuesFrom ?? []).map((from) => find(from).data['values.yaml']),
          stringify(spec.values ?? {}),
        ],
      };
    };
    return renderAll(objects.filter(({ kind }) => kind === 'HelmRelease').map(releaseOf));
  }

  const RENDERERS = {
    terraform,
    'eks-blueprints-addons': terraform,
    argocd: argoCd,
    applicationset: argoCd,
    flux,
    helmfile: (checkout: string) => workIn(checkout).tool('helmfile', 'template'),
    kustomize: (checkout: string) => workIn(checkout).tool('kubectl', 'kustomize', '--enable-helm'),
    async 'wrapper-chart'(checkout: string) {
      const { tool } = workIn(checkout);
      await tool('helm', 'dependency', 'update');
      return tool('helm', 'template', 'karpenter', '.', '-n', 'autoscaling', '-f', 'values-demo.yaml');
    },
  };

  function controllerIn(objects) {
    const { replicas, template } = objects.find(({ kind }) => kind === 'Deployment').spec;
    const [container] = template.spec.containers;
    const env = Object.fromEntries(container.env.map(({ name, value }) => [name, value]));
    const settings = {
      replicas,
      dnsPolicy: template.spec.dnsPolicy,
      drift: /Drift=(\w+)/.exec(env.FEATURE_GATES)?.[1],
      cluster: env.CLUSTER_NAME,
      queue: env.INTERRUPTION_QUEUE,
      metrics: env.METRICS_PORT,
    };
    return { settings, image: container.image, env };
  }

  test.each(names)('%s has the same settings on the new release', async (name) => {
    const { layout, files } = checkouts(url)[name]!;
    const checkout = writeFiles(scratch(), files);
    const before = controllerIn(objectsOf(await RENDERERS[layout](checkout)));
    expect(before.image).toContain('0.32.10');
    expect(before.settings).toEqual({
      replicas: 3,
      dnsPolicy: 'Default',
      drift: 'false',
      cluster: 'demo',
      queue: 'interruptions',
      metrics: '8000',
    });

    expect(await cli('edit', '--repo', checkout, '--to', '0.37')).toMatchObject({ code: 0 });

    const objects = objectsOf(await RENDERERS[layout](checkout));
    const after = controllerIn(objects);
    expect(after.image).toContain('0.37.8');
    expect(after.settings).toEqual(before.settings);
    const crds = objects.filter(({ metadata }) => metadata?.name === 'nodepools.karpenter.sh');
    expect(crds.map(({ spec }) => spec.conversion.webhook.clientConfig.service)).toMatchObject([
      { name: 'karpenter', namespace: 'autoscaling', port: 8443 },
    ]);
  });

  if (!withProofs) return;

  test('a pin that is moved alone does change the settings', async () => {
    const { layout, files } = checkouts(url)['kustomize helmCharts']!;
    const bumped = String(files['kustomization.yaml']).replace('v0.32.10', '0.37.8');
    const checkout = writeFiles(scratch(), {
      ...files,
      'kustomization.yaml': bumped,
      // The newer chart does not render without a name under its new key.
      'values.yaml': `${String(files['values.yaml'])}  clusterName: demo\n`,
    });
    const { settings } = controllerIn(objectsOf(await RENDERERS[layout](checkout)));
    expect(settings).toMatchObject({ dnsPolicy: 'ClusterFirst', drift: 'true', queue: undefined });
  });

  test('Terraform keeps pools whose apiVersion changes, where a plain edit would destroy them', async () => {
    const cluster = await startControlPlane();
    try {
      // The provider replaces an object on any change, unless its CRD has a schema, as Karpenter's do.
      const text = { type: 'string' };
      const map = (properties: object) => ({ type: 'object', properties });
      const node = map({
        expireAfter: text,
        nodeClassRef: map({ group: text, kind: text, name: text }),
        requirements: {
          type: 'array',
          items: map({ key: text, operator: text, values: { type: 'array', items: text } }),
        },
      });
      const spec = map({
        template: map({ spec: node }),
        disruption: map({ consolidationPolicy: text, consolidateAfter: text }),
      });
      const schema = { openAPIV3Schema: map({ apiVersion: text, kind: text, metadata: { type: 'object' }, spec }) };
      await cluster.apply({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: 'nodepools.karpenter.sh' },
        spec: {
          ...{ group: 'karpenter.sh', scope: 'Cluster', names: { kind: 'NodePool', plural: 'nodepools' } },
          versions: ['v1beta1', 'v1'].map((name) => ({ name, served: true, storage: name === 'v1', schema })),
        },
      });
      await cluster.waitFor('pools to be served', () => cluster.get('/apis/karpenter.sh/v1/nodepools'));
      const pool = (label: string, name: string, repeat = '') => `resource "kubernetes_manifest" "${label}" {
${repeat}  manifest = {
    apiVersion = "karpenter.sh/v1beta1"
    kind       = "NodePool"
    metadata   = { name = ${name} }
    spec = {
      template = {
        spec = {
          nodeClassRef = { name = "default" }
          requirements = [{ key = "kubernetes.io/os", operator = "In", values = ["linux"] }]
        }
      }
    }
  }
}
`;
      const pools = [
        pool('general', '"general"'),
        pool('teams', '"team-${each.key}"', '  for_each = toset(["a", "b"])\n\n'),
        pool('spare', '"spare-${count.index}"', '  count = 1\n\n'),
        'output "name" {\n  value = kubernetes_manifest.general.manifest.metadata.name\n}\n',
      ].join('\n');
      const { cwd, tool } = workIn(scratch());
      writeFiles(cwd, {
        'providers.tf': `terraform {\n  required_providers {\n    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }\n  }\n}\nprovider "kubernetes" {\n  config_path = "${cluster.env.KUBECONFIG}"\n}\n`,
        'pools.tf': pools,
        'chart/Chart.yaml':
          'name: platform\ndependencies:\n  - {name: karpenter, version: 1.0.14, repository: "oci://public.ecr.aws/karpenter"}\n',
      });
      const uids = async () =>
        (await cluster.get('/apis/karpenter.sh/v1/nodepools')).items.map(({ metadata }) => metadata.uid);
      await tool('tofu', 'init');
      await tool('tofu', 'apply', '-auto-approve');
      const before = await uids();
      expect(before).toHaveLength(4);

      writeFiles(cwd, { 'pools.tf': pools.replaceAll('v1beta1', 'v1') });
      expect(await tool('tofu', 'plan', '-no-color')).toContain('4 to destroy');
      writeFiles(cwd, { 'pools.tf': pools });

      expect(await cli('edit', '--repo', cwd, '--to', '1.1')).toMatchObject({ code: 0 });
      expect(await tool('tofu', 'apply', '-auto-approve', '-no-color')).toMatch(
        /4 imported, 0 added, \d changed, 0 destroyed/,
      );
      expect(await uids()).toEqual(before);
      expect((await cluster.get('/apis/karpenter.sh/v1/nodepools/team-a')).spec.template.spec.nodeClassRef.group).toBe(
        'karpenter.k8s.aws',
      );
    } finally {
      await cluster.stop();
    }
  });
}
