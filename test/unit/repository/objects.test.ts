import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { convertObjects } from '../../../src/karpenter/conversion/index.ts';
import { convertFiles } from '../../../src/repository/objects/index.ts';
import { betaClass, betaPool, nodeTemplate, objectsOf, provisioner } from '../../support/manifests.ts';

const root = mkdtempSync(join(tmpdir(), 'objects-'));
afterAll(() => rmSync(root, { recursive: true }));

const yamlOf = (...objects) => objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');

function convert(files: Record<string, string>, to = 'v1') {
  const result = convertFiles(
    Object.entries(files).map(([name, text]) => ({ name, text })),
    { to },
  );
  return { ...result, files: { ...files, ...Object.fromEntries(result.texts) } };
}

function render(files: Record<string, string>, program: string, ...args: string[]) {
  const cwd = mkdtempSync(join(root, 'd'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  return objectsOf(execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' }));
}

/** The real program renders both, and the old result is converted for comparison. */
function expectSameRendering(files, to, ...command: [string, ...string[]]) {
  const result = convert(files, to);
  expect(result.unconverted).toEqual([]);
  const sorted = (objects) => {
    for (const { spec } of objects) spec?.template?.spec.requirements.sort((a, b) => a.key.localeCompare(b.key));
    return objects.toSorted((a, b) => (a.kind + a.metadata.name).localeCompare(b.kind + b.metadata.name));
  };
  const wanted = convertObjects(render(files, ...command), { to }).objects;
  expect(sorted(render(result.files, ...command))).toEqual(sorted(wanted));
  expect(convert(result.files, to).texts.size).toBe(0);
  return result.files;
}

describe('Kustomize', () => {
  const zone = { key: 'topology.kubernetes.io/zone', operator: 'In', values: ['a'] };
  const spot = { key: 'karpenter.sh/capacity-type', operator: 'In', values: ['spot'] };
  const ALPHA = yamlOf(
    provisioner({
      requirements: [zone],
      ttlSecondsAfterEmpty: 30,
      limits: { resources: { cpu: 1 } },
      kubeletConfiguration: { maxPods: 9 },
    }),
    nodeTemplate(),
  );
  const BETA = yamlOf(
    betaPool({
      node: { requirements: [zone] },
      disruption: { consolidationPolicy: 'WhenEmpty', consolidateAfter: '1m', expireAfter: '1h' },
    }),
    betaClass(),
  );
  const tree = (base: string, overlay: object, more = {}) => ({
    'base/kustomization.yaml': 'resources: [pools.yaml]\n',
    'base/pools.yaml': base,
    'prod/kustomization.yaml': yamlOf({ resources: ['../base'], ...overlay }),
    ...more,
  });
  const ops = (target, ...list) => ({
    patches: [{ target, patch: yamlOf(list.map(([op, path, value]) => ({ op, path, value }))) }],
  });
  const patchOf = (object, spec) => yamlOf({ ...object, spec });
  const ALPHA_POOL = { group: 'karpenter.sh', version: 'v1alpha5', kind: 'Provisioner' };

  test.each([
    [
      'moved fields and changed values',
      tree(
        ALPHA,
        ops(
          ALPHA_POOL,
          ['replace', '/spec/ttlSecondsAfterEmpty', 600],
          ['replace', '/spec/limits/resources/cpu', 8],
          ['add', '/spec/labels', { a: 'b' }],
        ),
      ),
    ],
    [
      'a requirement that replaces a default',
      tree(ALPHA, ops({ kind: 'Provisioner' }, ['add', '/spec/requirements/-', spot])),
    ],
    [
      'a field that is removed',
      tree(
        ALPHA,
        ops({ name: 'p' }, ['remove', '/spec/ttlSecondsAfterEmpty'], ['add', '/spec/consolidation', { enabled: true }]),
      ),
    ],
    [
      'selectors',
      tree(
        ALPHA,
        ops(
          { kind: 'AWSNodeTemplate' },
          ['replace', '/spec/subnetSelector/a', 'x'],
          ['replace', '/spec/securityGroupSelector', { 'aws-ids': 'sg-1,sg-2' }],
        ),
      ),
    ],
    [
      'merge patches in one file',
      tree(
        ALPHA,
        { patchesStrategicMerge: ['p.yaml'] },
        {
          'prod/p.yaml': `${patchOf(provisioner(), { requirements: [spot], ttlSecondsUntilExpired: 60 })}---\n${patchOf(nodeTemplate(), { subnetSelector: { c: 'd' } })}`,
        },
      ),
    ],
    [
      'an inline merge patch',
      tree(BETA, {
        patches: [
          {
            patch: patchOf(betaPool(), {
              disruption: { consolidationPolicy: 'WhenUnderutilized', consolidateAfter: null, expireAfter: 'Never' },
            }),
          },
        ],
      }),
    ],
    [
      'a patch file that never names Karpenter',
      tree(
        BETA,
        {
          patchesJson6902: [
            { target: { group: 'karpenter.sh', version: 'v1beta1', kind: 'NodePool', name: 'p' }, path: 'p.json' },
          ],
        },
        { 'prod/p.json': '[{"op": "replace", "path": "/spec/disruption/expireAfter", "value": "2h"}]' },
      ),
    ],
    ['the image family', tree(BETA, ops({ kind: 'EC2NodeClass' }, ['replace', '/spec/amiFamily', 'Bottlerocket']))],
    ['a deletion', tree(BETA, { patches: [{ patch: yamlOf({ ...betaPool(), spec: undefined, $patch: 'delete' }) }] })],
    [
      'a component, labels and a prefix',
      tree(
        BETA,
        { components: ['../c'] },
        {
          'base/kustomization.yaml': 'resources: [pools.yaml]\nlabels: [{pairs: {a: b}}]\n',
          'c/kustomization.yaml': yamlOf({
            apiVersion: 'kustomize.config.k8s.io/v1alpha1',
            kind: 'Component',
            ...ops({ kind: 'NodePool', labelSelector: 'a=b' }, ['replace', '/spec/disruption/expireAfter', '3h']),
          }),
        },
      ),
    ],
    [
      'a replacement',
      tree(BETA, {
        replacements: [
          {
            source: { kind: 'NodePool', name: 'p' },
            targets: [{ select: { version: 'v1beta1', kind: 'EC2NodeClass' }, fieldPaths: ['spec.role'] }],
          },
        ],
      }),
    ],
  ])('builds the same with %s', (_, files) => {
    expectSameRendering(files, 'v1', 'kubectl', 'kustomize', 'prod');
  });

  test('builds the same at v1beta1, where a pool keeps its kubelet settings', () => {
    const files = tree(ALPHA, ops(ALPHA_POOL, ['replace', '/spec/kubeletConfiguration/maxPods', 20]));
    expectSameRendering(files, 'v1beta1', 'kubectl', 'kustomize', 'prod');
  });

  test("a Flux Kustomization's patch is converted", () => {
    const spec = { path: './base', ...ops(ALPHA_POOL, ['replace', '/spec/requirements/0/values', ['b']]) };
    const flux = { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', metadata: { name: 'k' }, spec };
    const { files } = convert({ 'repo/base/pools.yaml': ALPHA, 'repo/flux.yaml': yamlOf(flux) });
    const wanted = ops({ ...ALPHA_POOL, version: 'v1', kind: 'NodePool' }, [
      'replace',
      '/spec/template/spec/requirements/0/values',
      ['b'],
    ]);
    expect(objectsOf(files['repo/flux.yaml'])[0].spec.patches).toEqual(wanted.patches);
  });

  test.each([
    [
      tree(ALPHA, ops(ALPHA_POOL, ['replace', '/spec/kubeletConfiguration/maxPods', 20])),
      /^prod\/kustomization.yaml:\d+: .*kubelet/,
    ],
    [tree('', ops(ALPHA_POOL, ['add', '/spec/weight', 1])), /not in the input/],
    [tree(BETA, { patches: [{ target: { kind: 'NodePool' }, path: 'missing.yaml' }] }), /cannot be read/],
    [
      tree(`${ALPHA}---\n${yamlOf(betaPool({}, 'other'))}`, ops({ kind: 'Provisioner' }, ['add', '/spec/weight', 1])),
      /NodePool other would differ/,
    ],
    [
      tree(BETA, {
        replacements: [
          {
            source: { kind: 'NodePool' },
            targets: [{ select: { kind: 'EC2NodeClass' }, fieldPaths: ['spec.amiFamily'] }],
          },
        ],
      }),
      /spec.amiFamily/,
    ],
    [
      tree(
        BETA,
        { transformers: ['t.yaml'] },
        { 'prod/t.yaml': 'apiVersion: builtin\nkind: PatchTransformer\ntarget: {kind: NodePool}\n' },
      ),
      /transformers/,
    ],
  ])('what cannot be shown to build the same is refused (%#)', (files, message) => {
    expect(() => convert(files)).toThrow(message);
  });
});

describe('templates', () => {
  const TEMPLATE = `{{- /*
One pool for each entry.
*/}}
{{- range $name, $pool := .Values.pools }}
---
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: {{ $name }}
  labels:
    {{- toYaml $.Values.labels | nindent 4 }}
spec:
  disruption:
    consolidationPolicy: WhenUnderutilized
    expireAfter: {{ $pool.expiry | default "48h" | quote }} # why
  {{- with $pool.limits }}
  limits: {{ toYaml . | nindent 4 }}
  {{- end }}
  template:
    spec:
      nodeClassRef:
        name: {{ $name }}
      kubelet:
        maxPods: {{ $pool.pods }}
      requirements:
{{ toYaml $.Values.requirements | indent 8 }}
      {{- if $pool.taint }}
      taints:
        - {key: {{ $pool.taint }}, effect: NoSchedule}
      {{- end }}
---
apiVersion: karpenter.k8s.aws/v1beta1
kind: EC2NodeClass
metadata:
  name: {{ $name }}
spec:
  amiFamily: AL2023
  role: "{{ $.Release.Name }}-nodes"
  subnetSelectorTerms:
    {{- range $.Values.subnets }}
    - id: {{ . }}
    {{- end }}
  securityGroupSelectorTerms: [{name: a}]
  userData: |
    {{- if $pool.taint }}
    echo tainted
    {{- end }}
    echo done
{{- end }}
`;
  const values = {
    pools: { a: { pods: 1, taint: 't', limits: { cpu: 1 } }, b: { pods: 2, expiry: 'Never' } },
    labels: { a: 'b' },
    requirements: [{ key: 'a', operator: 'Exists' }],
    subnets: ['subnet-1', 'subnet-2'],
  };
  const chart = (text: string) => ({
    'Chart.yaml': 'apiVersion: v2\nname: pools\nversion: 1.0.0\n',
    'values.yaml': yamlOf(values),
    'templates/pools.yaml': text,
  });

  test.each(['\n', '\r\n'])('a Helm template renders the same, with the line end %j', (eol) => {
    const files = expectSameRendering(chart(TEMPLATE.replaceAll('\n', eol)), 'v1', 'helm', 'template', '.');
    expect(files['templates/pools.yaml']).toContain(
      `expireAfter: {{ $pool.expiry | default "48h" | quote }} # why${eol}`,
    );
  });

  test.each([
    ['consolidationPolicy: WhenUnderutilized', 'consolidationPolicy: {{ $pool.policy }}'],
    ['        maxPods: {{ $pool.pods }}', '        {{- toYaml $pool.kubelet | nindent 8 }}'],
    ['  amiFamily: AL2023', '  {{- if $pool.taint }}\n  amiFamily: AL2023\n  {{- end }}'],
    ['  amiFamily: AL2023', '  amiFamily: AL2023\n  {{- toYaml $pool.more | nindent 2 }}'],
  ])('one in which logic covers %j is left, with the edits to make', (from, to) => {
    const { texts, unconverted } = convert(chart(TEMPLATE.replace(from, () => to)));
    expect([texts.size, unconverted.map(({ file }) => file)]).toEqual([0, ['templates/pools.yaml']]);
    expect(unconverted[0].edits).toContainEqual({ line: 15, text: 'Move this to spec.template.spec.expireAfter.' });
  });

  test('kubelet settings with an expression never move to a class in another file', () => {
    const pool = `{{- if .Values.on }}\n${yamlOf(betaPool({ node: { kubelet: { maxPods: 1 } } }))}{{- end }}\n`;
    const { files, unconverted } = convert({
      'p.yaml': pool.replace('maxPods: 1', 'maxPods: {{ .n }}'),
      'c.yaml': yamlOf(betaClass()),
    });
    expect(unconverted).toMatchObject([
      { file: 'p.yaml', reason: expect.stringMatching(/kubelet settings hold expressions/) },
    ]);
    expect(files['c.yaml']).not.toContain('kubelet');
    expect(convert({ 'p.yaml': pool, 'c.yaml': yamlOf(betaClass()) }).files['c.yaml']).toContain('maxPods: 1');
  });

  test('a Terraform template keeps its loops and expressions', () => {
    const loop = '%{ for zone in zones ~}\n            - ${zone}\n%{ endfor ~}\n';
    const text = yamlOf(
      betaPool({
        node: { requirements: [{ key: 'a', operator: 'In', values: ['X'] }] },
        disruption: { expireAfter: 'TTL' },
      }),
    )
      .replace(/ +- X\n/, () => loop)
      .replace('TTL', () => '${lookup(ttl, "a", "1h")}');
    const { files, unconverted } = convert({ 'pool.yaml.tftpl': text });
    expect(unconverted).toEqual([]);
    expect(files['pool.yaml.tftpl']).toContain(loop);
    expect(files['pool.yaml.tftpl']).toContain('    spec:\n      expireAfter: ${lookup(ttl, "a", "1h")}\n');
  });
});

test('a manifest in a ConfigMap is converted where it is', () => {
  const host = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'm' },
    data: { a: `# why\n${yamlOf(betaClass())}` },
  };
  const [{ data }] = objectsOf(convert({ 'a.yaml': yamlOf(host) }).files['a.yaml']);
  expect(data.a).toMatch(/^# why\napiVersion: karpenter.k8s.aws\/v1\n/);
});

test('a variable may stand for a list or a map, unless the conversion depends on it', () => {
  const pool = betaPool({
    node: { requirements: '${R}', taints: '${T}', kubelet: { clusterDNS: '${D}' } },
    limits: '${L}',
  });
  const { objects } = convertObjects([pool, betaClass({ subnetSelectorTerms: '${S}', tags: '${G}' })], { to: 'v1' });
  expect(objects).toMatchObject([
    { spec: { limits: '${L}', template: { spec: { requirements: '${R}', taints: '${T}' } } } },
    { spec: { subnetSelectorTerms: '${S}', tags: '${G}', kubelet: { clusterDNS: '${D}' } } },
  ]);
  for (const object of [provisioner({ requirements: '${R}' }), betaPool({ disruption: '${D}' })]) {
    expect(() => convertObjects([object], { to: 'v1' })).toThrow(/is a variable, and the conversion depends/);
  }
});
