import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { diffLines } from 'diff';
import { Checkout } from '../../../src/repository/checkout.ts';
import { editForHop } from '../../../src/repository/edit.ts';
import { filesInDirectory } from '../../../src/repository/files.ts';
import { scan } from '../../../src/repository/scan.ts';
import {
  checkouts,
  helmRelease,
  indented,
  readFiles,
  values,
  writeFiles,
  type Files,
} from '../../support/checkouts.ts';
import { objectsOf } from '../../support/manifests.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const LAYOUTS = checkouts('https://charts.example');

async function edit(files: Files | string, to: string, options = {}) {
  const dir = typeof files === 'string' ? files : writeFiles(scratch(), files);
  const checkout = new Checkout(filesInDirectory(dir));
  const result = await editForHop(await scan(checkout), { to, pools: 'due', ...options });
  const changed = Object.fromEntries(checkout.changes().map(({ path, after }) => [path, after]));
  writeFiles(dir, changed);
  return {
    dir,
    changed,
    files: readFiles(dir),
    remaining: result.remaining.join('\n'),
    notes: result.notes.join('\n'),
  };
}

const POOL = `apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      nodeClassRef:
        name: default
      requirements: []
`;
const heredoc = (text: string) => `  values = [<<-EOT\n${indented(text, 4)}\n  EOT\n  ]`;
const environments = (staging: string, production: string, body = '') => ({
  'modules/karpenter/main.tf': `variable "chart" {}\n\n${helmRelease('var.chart', body)}`,
  'staging/main.tf': `module "karpenter" {\n  source = "../modules/karpenter"\n  chart  = "${staging}"\n}\n`,
  'production/main.tf': `module "karpenter" {\n  source = "../modules/karpenter"\n  chart  = "${production}"\n}\n`,
});

describe.each(Object.entries(LAYOUTS))('%s', (_, { layout, files }) => {
  test('is found, keeps its comments and references, and a second run changes nothing', async () => {
    const dir = writeFiles(scratch(), files);
    const found = async () => (await scan(new Checkout(filesInDirectory(dir)))).installs;
    const [install, ...others] = await found();
    expect([install, others]).toMatchObject([{ layout, version: '0.32.10', obstacle: undefined, crds: undefined }, []]);
    expect(String(files[install.file]).split('\n')[install.line - 1]).toContain('v0.32.10');

    const first = await edit(dir, '0.37.8');
    const [before, after] = [files, first.files].map((all) => Object.values(all).join(''));
    for (const kept of before.match(/#.*|\$\{.*\}|\{\{.*\}\}|var\.\w+/g) ?? []) expect(after).toContain(kept);
    const removed = Object.keys(files).flatMap((name) =>
      diffLines(String(files[name]), first.files[name]).filter((part) => part.removed),
    );
    const needless = removed
      .flatMap(({ value }) => value.trimEnd().split('\n'))
      .filter((line) => !/0\.32\.10|aws|clusterName|QueueName|own name|includeCRDs|^ *}$/.test(line));
    // A set's only source becomes the first of a list, which indents it.
    expect(layout === 'applicationset' ? [] : needless).toEqual([]);
    expect(first.remaining).not.toMatch(/(was|were) not (done|added|read)/);
    expect(await found()).toMatchObject([{ version: '0.37.8', crds: { chart: 'karpenter-crd' } }]);
    expect((await edit(dir, '0.37.8')).changed).toEqual({});
  });

  test('saved on Windows, gets the same edit', async () => {
    const windows = (text: unknown) => `\uFEFF${String(text).replaceAll('\n', '\r\n')}`;
    const saved = (all: Files) => Object.fromEntries(Object.entries(all).map(([name, text]) => [name, windows(text)]));
    expect((await edit(saved(files), '0.37.8')).files).toEqual(saved((await edit(files, '0.37.8')).files));
  });

  test('goes on to the newest release with both charts together', async () => {
    const dir = writeFiles(scratch(), files);
    for (const to of ['0.37.8', '1.0.14', '1.14.1'])
      expect((await edit(dir, to)).remaining).not.toMatch(/was not (done|added)/);
    const { installs } = await scan(new Checkout(filesInDirectory(dir)));
    expect(installs.map(({ version, crds }) => [version, crds.pin.place.text])).toEqual([['1.14.1', '1.14.1']]);
    expect(Object.values(readFiles(dir)).join('')).not.toMatch(/webhook|drift"?\s*[:=]/);
  });
});

test.each(
  [
    [
      'several hops',
      { 'main.tf': helmRelease('"0.36.2"') },
      '1.14.1',
      /0\.36\.2 → 0\.36\.9 → 1\.0\.14 → 1\.14\.1.*--to 0\.36\.9/,
    ],
    ['no way back', { 'main.tf': helmRelease('"1.0.14"') }, '0.31.5', /no way back/],
    [
      'several installs',
      environments('1.0.14', '1.0.9'),
      '1.1.10',
      /--path production\/main.tf:3 +1\.0\.9[^]*--path staging\/main.tf:3/,
    ],
    ['a range', { 'main.tf': helmRelease('"~> 1.0"') }, '1.1.10', /range.*--from/],
    [
      'a computed pin',
      { 'main.tf': helmRelease('data.external.pin.result.value') },
      '1.1.10',
      /computed, as \$\{data.external/,
    ],
    [
      'only a script',
      { 'up.sh': 'helm upgrade karpenter oci://public.ecr.aws/karpenter/karpenter\n' },
      '1.1.10',
      /up.sh:1 has to be changed by hand/,
    ],
    [
      'a v that would stay',
      { 'main.tf': `locals {\n  pin = "0.34.13"\n}\n${helmRelease('"v${local.pin}"')}` },
      '0.37.8',
      /puts a v before/,
    ],
    [
      'extraObjects',
      { 'main.tf': helmRelease('"v0.27.8"', heredoc('extraObjects:\n  - kind: Provisioner')) },
      '0.31.5',
      /Helm would delete/,
    ],
    [
      'pools that an older install shares',
      { ...environments('1.0.14', '0.37.8'), 'pools/pool.yaml': POOL },
      '1.1.10',
      /may also serve/,
      'staging',
    ],
    [
      'a pool that cannot be converted',
      { 'main.tf': helmRelease('"1.0.14"'), 'pool.yaml': `${POOL}      kubelet: {maxPods: 9}\n` },
      '1.1.10',
      /is not in the input[^]*No file was changed/,
    ],
  ].map(([name, files, to, message, path]) => ({ name, files, to, message, path })),
)('$name is refused', async ({ files, to, message, path }) => {
  await expect(edit(files, to, { path })).rejects.toThrow(message);
});

test.each([
  ['try', 'variable "k" {\n  default = {}\n}\n', 'try(var.k.version, "1.0.14")'],
  ['lookup', 'variable "k" {\n  default = { chart = "1.0.14" }\n}\n', 'lookup(var.k, "chart", "1.0.9")'],
  [
    'an optional attribute',
    'variable "k" {\n  type    = object({ v = optional(string, "1.0.14") })\n  default = {}\n}\n',
    'var.k.v',
  ],
  ['a quoted reference', 'locals {\n  a = local.b["c"]\n  b = { c = "1.0.14" }\n}\n', '"${local.a}"'],
])('a pin behind %s is moved where it is written', async (_, declarations, version) => {
  const text = declarations + helmRelease(version);
  expect((await edit({ 'main.tf': text }, '1.0.9', { crdsElsewhere: true })).files['main.tf']).toContain(
    declarations.replace('1.0.14', '1.0.9'),
  );
  expect((await edit({ 'main.tf': text }, '1.0.9', { crdsElsewhere: true })).files['main.tf']).not.toContain('1.0.14');
});

test.each([
  ['0.31.5', '0.32.10'],
  ['0.32.10', '0.37.8'],
  ['0.37.8', '1.0.14'],
  ['1.0.14', '1.14.1'],
])('after a bot has moved the pin, --from %s --to %s makes the same edit, once', async (from, to) => {
  const spelt = (version: string) => (version < '0.35' ? `"v${version}"` : `"${version}"`);
  const text = from < '0.35' ? `${values()}logLevel: error` : 'settings:\n  clusterName: demo';
  const byBot = await edit({ 'main.tf': helmRelease(spelt(to), heredoc(text)) }, to, { from });
  expect(byBot.files).toEqual((await edit({ 'main.tf': helmRelease(spelt(from), heredoc(text)) }, to)).files);
  expect((await edit(byBot.dir, to, { from })).changed).toEqual({});
});

test('CRDs that come another way get no second owner', async () => {
  const crd = 'kind: CustomResourceDefinition\nmetadata:\n  name: nodepools.karpenter.sh\n';
  const { files, remaining } = await edit({ 'main.tf': helmRelease('"1.1.10"'), 'crds.yaml': crd }, '1.2.8');
  expect(files['main.tf']).toBe(helmRelease('"1.2.8"'));
  expect(remaining).toContain('crds.yaml seems to bring the CRDs');
});

test('locals that refer to each other end the search', async () => {
  await expect(
    edit({ 'main.tf': `locals {\n  a = local.b\n  b = local.a\n}\n${helmRelease('local.a')}` }, '1.1.10'),
  ).rejects.toThrow(/computed/);
});

test('values that two environments share keep the old keys until both have moved', async () => {
  const staging = await edit(environments('v0.32.10', 'v0.32.10', heredoc(values())), '0.37.8', { path: 'staging' });
  expect(Object.keys(staging.changed)).toEqual(['modules/karpenter/main.tf', 'staging/main.tf']);
  expect(staging.files['modules/karpenter/main.tf']).toMatch(/interruptionQueueName[^]*interruptionQueue:/);
  expect(staging.remaining).toMatch(/Deploy the chart karpenter-crd 0.37.8.*production.* would get it too/);

  const both = (await edit(staging.dir, '0.37.8', { path: 'production' })).files['modules/karpenter/main.tf'];
  expect(both).not.toContain('aws:');
  expect(both).toMatch(/clusterName: demo[^]*"karpenter_crd"/);
});

test('a new key that would alter an environment which stays behind is left to its owner', async () => {
  const files = environments('v0.34.1', 'v0.34.1', heredoc('replicas: 2'));
  const staging = await edit(files, '0.37.8', { path: 'staging' });
  expect(staging.files['modules/karpenter/main.tf']).not.toContain('webhook');
  expect(staging.remaining).toMatch(/set webhook.enabled to true.*production.* uses those values too/);
});

test('keys that neither release reads keep their lines', async () => {
  const body = heredoc(
    'settings:\n  clusterName: demo\n  aws:\n    defaultInstanceProfile: old\nwebhook:\n  enabled: false',
  );
  const { files, notes } = await edit({ 'main.tf': helmRelease('"1.8.3"', body) }, '1.14.1', { crdsElsewhere: true });
  expect(files['main.tf']).toBe(helmRelease('"1.14.1"', body));
  expect(notes).toBe('settings.aws.defaultInstanceProfile is ignored by chart 1.14.1.');
});

test.each([
  ['v0.34.13', '0.37.8', true],
  ['v0.33.12', '0.34.13', false],
])('from %s to %s, another use of the pin is named if the v is lost', async (from, to, isNamed) => {
  const locals = `locals {\n  pin = "${from}"\n  tag = "https://git.example/tree/\${local.pin}"\n}\n`;
  const { remaining } = await edit({ 'main.tf': helmRelease('local.pin'), 'locals.tf': locals }, to);
  expect(remaining.match(/\S+: This uses local.pin too/g)).toEqual(
    isNamed ? ['locals.tf:3: This uses local.pin too'] : null,
  );
});

test.each([
  ['oci://public.ecr.aws/karpenter/karpenter', 'oci://public.ecr.aws/karpenter/karpenter-crd'],
  ['public.ecr.aws/karpenter', 'public.ecr.aws/karpenter'],
])("Argo CD's CRD chart beside a chart from %s comes from %s", async (repoURL, expected) => {
  const { files } = checkouts(repoURL)['an Application with several sources and a values file'];
  const [{ spec }] = objectsOf((await edit(files, '0.37.8')).files['app.yaml']);
  expect(spec.sources.at(-1)).toMatchObject({ repoURL: expected, chart: 'karpenter-crd' });
});

test('pins in one map are told apart by their keys', async () => {
  const pins =
    'locals {\n  charts = {\n    test = { karpenter = "1.1.10" }\n    live = { karpenter = "1.0.14" }\n  }\n}\n';
  await expect(
    edit({ 'main.tf': pins + helmRelease('local.charts[terraform.workspace].karpenter') }, '1.2.8'),
  ).rejects.toThrow(/main.tf:3 .* for test\n.*main.tf:4 .* for live/);
});

test("a default that is written out does not override an overlay's own value", async () => {
  const { files } = LAYOUTS['a wrapper chart'];
  const { files: after } = await edit({ ...files, 'values-dns.yaml': 'karpenter:\n  dnsPolicy: None\n' }, '0.37.8');
  expect(after['values-dns.yaml']).toBe('karpenter:\n  dnsPolicy: None\n');
  expect(after['values-demo.yaml']).toBe('karpenter:\n  settings:\n    clusterName: demo\n');
});

test('a Flux overlay that patches the version is an install of its own', async () => {
  const { files } = LAYOUTS['Flux with a HelmRepository'];
  const base = Object.fromEntries(Object.entries(files).map(([name, text]) => [`base/${name}`, text]));
  const overlay = `resources: [../base]
patches:
  - target: {kind: HelmRelease, name: karpenter}
    patch: |
      - op: replace
        path: /spec/chart/spec/version
        value: v0.32.9
`;
  const result = await edit({ ...base, 'staging/kustomization.yaml': overlay }, '0.37.8', { path: 'staging' });
  expect(result.files['staging/kustomization.yaml']).toBe(overlay.replace('v0.32.9', '0.37.8'));
  expect(result.files['base/release.yaml']).toContain('version: v0.32.10');
});

test.each([
  [
    'a lock file',
    { ...LAYOUTS['a wrapper chart'].files, 'Chart.lock': 'digest: x\n' },
    /Chart.lock: .*0\.37\.8.*helm dependency update/,
  ],
  [
    'a computed list',
    { 'main.tf': helmRelease('"v0.32.10"', '  values = data.x.y.z') },
    /set dnsPolicy to "Default"[^]*main.tf:8: Some values come from a computed list/,
  ],
  [
    'a computed section',
    { 'main.tf': helmRelease('"v0.32.10"', '  values = [yamlencode({ settings = var.all })]') },
    /set settings.featureGates.drift to false.*settings is computed/,
  ],
  [
    'a computed switch',
    { 'main.tf': helmRelease('"v0.32.10"', heredoc('webhook:\n  enabled: ${var.on}')) },
    /set webhook.enabled to true.*is computed/,
  ],
  [
    'a key under a condition',
    {
      'main.tf': helmRelease(
        '"v0.32.10"',
        heredoc('settings:\n  aws:\n    %{ if var.spot }\n    interruptionQueueName: q\n    %{ endif }'),
      ),
    },
    /rename settings.aws.interruptionQueueName to settings.interruptionQueue/,
  ],
])('%s is named with the change to make', async (_, files, message) => {
  const result = await edit(files, '0.37.8');
  expect(result.remaining).toMatch(message);
  for (const kept of Object.values(files)
    .join('')
    .match(/digest: x|data\.x\.y\.z|var\.\w+/g))
    expect(Object.values(result.files).join('')).toContain(kept);
});

test('a tab before a list is read as Helm reads it, and stays', async () => {
  const { files } = LAYOUTS['a wrapper chart'];
  const zones = 'zones:\t["a", "b:\t[c]"]\n';
  const result = await edit({ ...files, 'values.yaml': zones + files['values.yaml'] }, '0.37.8');
  expect(result.files['values.yaml']).toBe(zones + (await edit(files, '0.37.8')).files['values.yaml']);
});

test("a wrapper chart's values that do not parse are named", async () => {
  const { remaining } = await edit({ ...LAYOUTS['a wrapper chart'].files, 'values.yaml': 'karpenter: [' }, '0.37.8');
  expect(remaining).toContain('Some values come from text in values.yaml');
});

test.each([
  ['karpenter', '1.0.14', null],
  ['scaler', '1.0.14', ['serviceName = "scaler-karpenter"']],
  ['karpenter', '1.0.0', ['serviceNamespace = "autoscaling"']],
])('the CRD chart for the release %s at %s gets only the values that it needs', async (name, to, expected) => {
  const { files } = await edit({ 'main.tf': helmRelease('"0.37.8"').replace('= "karpenter"', `= "${name}"`) }, to);
  expect(files['main.tf'].split('"karpenter_crd"')[1].match(/(service\w+|port|enabled) += .*/g)).toEqual(expected);
});

test('a release whose name is not known is warned of, since the webhook needs its Service', async () => {
  const remainingIn = async (name: string) => (await edit(LAYOUTS[name].files, '0.37.8')).remaining;
  expect(await remainingIn('a wrapper chart')).toContain('webhook.serviceName');
  expect(await remainingIn('helmfile')).not.toContain('webhook.serviceName');
});

test('a file that is too large to search is named', async () => {
  const files = { 'main.tf': helmRelease('"1.0.14"'), 'pools.yaml': POOL + '# more\n'.repeat(400_000) };
  expect((await edit(files, '1.1.10')).remaining).toContain('These were not read: pools.yaml.');
});

test('a values file behind a link that leaves the checkout is neither read nor written', async () => {
  const outside = writeFiles(scratch(), { 'values.yaml': values() });
  const dir = writeFiles(scratch(), {
    'main.tf': helmRelease('"v0.32.10"', `  values = [file("link.yaml"), file("${outside}/values.yaml")]`),
  });
  symlinkSync(join(outside, 'values.yaml'), join(dir, 'link.yaml'));
  const { changed, remaining } = await edit(dir, '0.37.8');
  expect(Object.keys(changed)).toEqual(['main.tf']);
  expect(remaining).toMatch(/were not read/);
});

test.each([
  ['UTF-16', (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
  ['mixed line ends', (text: string) => Buffer.from(text.replace('{\n', '{\r\n'))],
  ['no last line break', (text: string) => Buffer.from(text.trimEnd())],
])('a file in %s changes only in its pin', async (_, save) => {
  const file = (version: string) => save(`# café\n${helmRelease(`"${version}"`)}`);
  expect((await edit({ 'main.tf': file('1.1.1') }, '1.1.10', { crdsElsewhere: true })).changed['main.tf']).toEqual(
    file('1.1.10'),
  );
});

test('a file in Latin-1, which Terraform and Helm refuse too, is named and left alone', async () => {
  const pool = Buffer.from(`# café\n${POOL}`, 'latin1');
  const { changed, remaining } = await edit({ 'main.tf': helmRelease('"1.0.14"'), 'pool.yaml': pool }, '1.1.10');
  expect(Object.keys(changed)).toEqual(['main.tf']);
  expect(remaining).toMatch(/were not read: pool.yaml/);
});

describe('pools', () => {
  const install = (version: string) => ({ 'main.tf': helmRelease(`"${version}"`) });
  const resource = (body: string) => `resource "kubectl_manifest" "pool" {\n  yaml_body = ${body}\n}\n`;

  test.each([
    ['0.37.8', '1.0.14', 'due', 'v1beta1'],
    ['0.37.8', '1.0.14', 'now', 'v1'],
    ['1.0.14', '1.1.10', 'due', 'v1'],
    ['1.0.14', '1.1.10', 'never', 'v1beta1'],
  ])('from %s to %s with --pools %s are %s', async (from, to, pools, api) => {
    expect((await edit({ ...install(from), 'pool.yaml': POOL }, to, { pools })).files['pool.yaml']).toContain(
      `karpenter.sh/${api}\n`,
    );
  });

  test('of another environment stay as they are', async () => {
    const files = {
      ...environments('1.0.14', '0.37.8'),
      'k8s/staging/pool.yaml': POOL,
      'k8s/production/pool.yaml': POOL,
    };
    const { changed } = await edit(files, '1.1.10', { path: 'staging' });
    expect(Object.keys(changed).filter((name) => name.startsWith('k8s'))).toEqual(['k8s/staging/pool.yaml']);
  });

  test.each([
    ['a heredoc', { 'pool.tf': resource(`<<-YAML\n${indented(POOL, 4)}\n  YAML`) }],
    ['a local', { 'pool.tf': `${resource('local.pool')}locals {\n  pool = <<YAML\n${POOL}YAML\n}\n` }],
    ['a file', { 'pool.tf': resource('file("${path.module}/pool.yaml")'), 'pool.yaml': POOL }],
  ])('that Terraform applies from %s are forgotten and imported', async (_, files) => {
    const result = await edit(
      { ...install('1.0.14'), ...files, 'after.tf': 'output "id" {\n  value = kubectl_manifest.pool.id\n}\n' },
      '1.1.10',
    );
    expect(result.files['pool.tf']).toMatch(
      /"pool_v1" [^]*prevent_destroy = true[^]*from = kubectl_manifest.pool\n[^]*destroy = false[^]*id = "karpenter.sh\/v1\/\/NodePool\/\/general"/,
    );
    expect(result.files['after.tf']).toContain('kubectl_manifest.pool_v1.id');
    expect((await edit(result.dir, '1.1.10')).changed).toEqual({});
  });

  test('whose file Terraform computes cannot be destroyed', async () => {
    const { files, remaining } = await edit(
      { ...install('1.0.14'), 'karpenter.tf': resource('file(each.key)'), 'pool.yaml': POOL },
      '1.1.10',
    );
    expect(files['karpenter.tf']).toContain('prevent_destroy = true');
    expect(remaining).toContain('terraform state rm');
  });

  test('leave the resources of an unrelated module alone', async () => {
    const files = { ...install('1.0.14'), 'other/nodepool.tf': resource('file(each.key)'), 'pools/pool.yaml': POOL };
    expect(Object.keys((await edit(files, '1.1.10')).changed)).toEqual(['main.tf', 'pools/pool.yaml']);
  });

  test('in a child module get their import block as an instruction', async () => {
    const pool = { 'modules/karpenter/pool.tf': resource(`<<YAML\n${POOL}YAML`) };
    const { files, remaining } = await edit({ ...environments('1.0.14', '1.0.14'), ...pool }, '1.1.10', {
      path: 'staging',
    });
    expect(files['modules/karpenter/pool.tf']).not.toContain('import {');
    expect(remaining).toMatch(/root module[^]*import \{/);
  });

  test('written as HCL take kubelet settings to a copy of their class', async () => {
    const pool = (name: string, maxPods: string) => `resource "kubernetes_manifest" "${name}" {
  manifest = {
    apiVersion = "karpenter.sh/v1beta1"
    kind       = "NodePool"
    metadata   = { name = "${name}" }
    spec = {
      template = {
        spec = {
          requirements = []
          nodeClassRef = { name = "default" }
          kubelet = {
            maxPods = ${maxPods} # for the CNI
          }
        }
      }
    }
  }
}
`;
    const nodeClass = `resource "kubernetes_manifest" "class" {
  manifest = {
    apiVersion = "karpenter.k8s.aws/v1beta1"
    kind       = "EC2NodeClass"
    metadata   = { name = "default" }
    spec = {
      amiFamily                  = "AL2"
      role                       = aws_iam_role.nodes["a"].name
      subnetSelectorTerms        = [{ id = "subnet-1" }]
      securityGroupSelectorTerms = [{ id = "sg-1" }]
    }
  }
}
`;
    const { files } = await edit(
      { ...install('1.0.14'), 'pools.tf': pool('a', '10') + pool('b', '20'), 'class.tf': nodeClass },
      '1.1.10',
    );
    expect(files['class.tf'].match(/maxPods = \d+|aws_iam_role.*/g).sort()).toEqual([
      ...Array(2).fill('aws_iam_role.nodes["a"].name'),
      'maxPods = 10',
      'maxPods = 20',
    ]);
    expect(files['pools.tf']).not.toContain('maxPods');
    expect(files['pools.tf']).toContain('# for the CNI');
  });
});
