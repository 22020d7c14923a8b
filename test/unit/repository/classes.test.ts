import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { classEditOf } from '../../../src/features/images/class-handoff.ts';
import { changeOfClass, withClassFields } from '../../../src/karpenter/images/class-change.ts';
import { Checkout } from '../../../src/repository/checkout.ts';
import { filesInDirectory } from '../../../src/repository/files.ts';
import { editForRun } from '../../../src/repository/run/edit.ts';
import { helmRelease, indented, writeFiles } from '../../support/checkouts.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const [OLD, NEW, AL2] = ['al2023@v20250501', 'al2023@v20260801', 'al2@v20251101'];

function editOf({ from = OLD, more = {}, others = [] } = {}) {
  const spec = { amiSelectorTerms: [{ alias: from }], ...more };
  const edit = classEditOf('default', [spec, withClassFields(spec, changeOfClass(spec, NEW).after)], []);
  return { ...edit, otherAliases: others };
}

async function edit(files, change = editOf(), request = {}) {
  const checkout = new Checkout(filesInDirectory(writeFiles(scratch(), files)));
  const result = await editForRun(checkout, { edits: { owners: [], classes: [change] }, overrides: {}, ...request });
  return { ...result, changed: Object.fromEntries(checkout.changes().map(({ path, after }) => [path, String(after)])) };
}

/** Also shows that a second edit changes nothing, and that the way back gives the first text. */
async function thereAndBack(files, change, request = {}) {
  const { changed, remaining } = await edit(files, change, request);
  expect(remaining).toEqual([]);
  const edited = { ...files, ...changed };
  expect(await edit(edited, change, request)).toMatchObject({ changed: {}, remaining: [] });
  const back = await edit(edited, { ...change, before: change.after, after: change.before }, request);
  return { changed, back: { ...edited, ...back.changed } };
}

const nodeClass = (alias, { name = 'default', more = '' } = {}) => `apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: ${name}
spec:
  amiSelectorTerms:
    - alias: ${alias} # pinned
  subnetSelectorTerms: [{ id: subnet-1 }]
  securityGroupSelectorTerms: [{ id: sg-1 }]
${more}`;

const hclClass = (alias, more = '') => `resource "kubernetes_manifest" "class" {
  manifest = {
    apiVersion = "karpenter.k8s.aws/v1"
    kind       = "EC2NodeClass"
    metadata   = { name = "default" }
    spec = {
      amiSelectorTerms = [{ alias = ${alias} }]
      role             = var.role
${more}    }
  }
}
`;
const heredoc = (text) =>
  `resource "kubectl_manifest" "class" {\n  yaml_body = <<-YAML\n${indented(text, 4)}\n  YAML\n}\n`;
const overlay = (patch = '') => `resources:\n  - ../../base\n${patch}`;
const jsonPatch = (alias) => `patches:
  - target: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: default }
    patch: |-
      - op: replace
        path: /spec/amiSelectorTerms/0/alias
        value: ${alias}
`;
const mergePatch = (alias) => nodeClass(alias).replace(/ {2}subnet[^]*/, '');
const base = (alias) => ({
  'base/kustomization.yaml': 'resources: [class.yaml]\n',
  'base/class.yaml': nodeClass(alias),
});
const ranged = `{{- range $name, $class := .Values.classes }}\n---\n${nodeClass('{{ $class.alias }}', { name: '{{ $name }}' })}{{- end }}\n`;
const install = (cluster) =>
  helmRelease('"1.14.1"', `  set {\n    name  = "settings.clusterName"\n    value = "${cluster}"\n  }`);

describe('a newer pin changes one word', () => {
  test.each(
    [
      [
        'a manifest, beside another class',
        (a) => ({ 'k.yaml': `${nodeClass(OLD, { name: 'gpu' })}---\n${nodeClass(a)}` }),
        [OLD],
      ],
      ['with CRLF and quotes', (a) => ({ 'k.yaml': nodeClass(`"${a}"`).replaceAll('\n', '\r\n') })],
      ['a List', (a) => ({ 'k.yaml': `kind: List\nitems:\n  -\n${indented(nodeClass(a), 4)}\n` })],
      ['a base with one overlay', (a) => ({ ...base(a), 'envs/prod/kustomization.yaml': overlay() })],
      [
        'a JSON patch over a base with the same pin',
        (a) => ({ ...base(OLD), 'envs/prod/kustomization.yaml': overlay(jsonPatch(a)) }),
      ],
      [
        'the merge patch of one overlay of two',
        (a) => ({
          ...base(OLD),
          'envs/prod/kustomization.yaml': overlay('patches: [{ path: class.yaml }]\n'),
          'envs/prod/class.yaml': mergePatch(a),
          'envs/test/kustomization.yaml': overlay(jsonPatch(OLD)),
        }),
        [],
        { path: 'envs/prod' },
      ],
      [
        'a Helm template',
        (a) => ({
          'c/templates/k.yaml': `{{- if .Values.on }}\n${nodeClass(a, { more: '  tags:\n    {{- toYaml .Values.tags | nindent 4 }}\n' })}{{- end }}\n`,
        }),
      ],
      [
        'a Helm value',
        (a) => ({ 'c/templates/k.yaml': nodeClass('{{ .Values.ami }}'), 'c/values.yaml': `ami: ${a}\n` }),
      ],
      [
        'only the version in a value',
        (a) => ({
          'c/templates/k.yaml': nodeClass('al2023@{{ .Values.pin }}'),
          'c/values.yaml': `pin: ${a.split('@')[1]}\n`,
        }),
      ],
      [
        'values by class',
        (a) => ({
          'c/templates/k.yaml': ranged,
          'c/values.yaml': `classes:\n  gpu: { alias: ${OLD} }\n  default: { alias: ${a} }\n`,
        }),
        [OLD],
      ],
      [
        'values as text in an Application',
        (a) => ({
          'app.yaml': `kind: Application\nspec:\n  source:\n    helm:\n      values: |\n        alias: ${a}\n`,
        }),
      ],
      ['an HCL map', (a) => ({ 'k.tf': hclClass(`"${a}"`) })],
      [
        'yamlencode',
        (a) => ({
          'k.tf': hclClass(`"${a}"`)
            .replace('manifest = {', 'yaml_body = yamlencode({')
            .replace(/ {2}\}\n\}/, '  })\n}'),
        }),
      ],
      ['a heredoc', (a) => ({ 'k.tf': heredoc(nodeClass(a, { more: '  role: ${module.karpenter.role}' })) })],
      [
        'a template file',
        (a) => ({ 'k.yaml.tftpl': nodeClass(a, { more: '%{ if spot }\n  role: ${role}\n%{ endif }\n' }) }),
      ],
      ['a tfvars file', (a) => ({ 'k.tf': hclClass('var.alias'), 'prod.tfvars': `alias = "${a}"\n` })],
      [
        'beside an install that cannot be edited',
        (a) => ({ 'main.tf': helmRelease('"~> 1.14"'), 'k.yaml': nodeClass(a) }),
      ],
      [
        'in the folder that --path names, away from the install',
        (a) => ({ 'main.tf': install('a'), 'x/k.yaml': nodeClass(a), 'y/k.yaml': nodeClass(OLD) }),
        [],
        { path: 'x' },
      ],
      [
        'one cluster of two',
        (a) => ({
          'a/main.tf': install('a'),
          'a/k.yaml': nodeClass(OLD),
          'b/main.tf': install('b'),
          'b/k.yaml': nodeClass(a),
        }),
        [],
        { clusterName: 'b' },
      ],
    ].map(([title, filesWith, others = [], request = {}]) => [title, filesWith, others, request]),
  )('%s', async (_, filesWith, others, request) => {
    const { changed, back } = await thereAndBack(filesWith(OLD), editOf({ others }), request);
    expect({ ...filesWith(OLD), ...changed }).toEqual(filesWith(NEW));
    expect(back).toEqual(filesWith(OLD));
  });
});

describe('AL2 to AL2023', () => {
  const userData =
    '#!/bin/bash\necho hunter2 >/etc/token\n/etc/eks/bootstrap.sh demo --kubelet-extra-args --max-pods=58\n';
  const change = editOf({ from: AL2, more: { amiFamily: 'AL2', userData } });
  const fields = (text) => `  amiFamily: AL2\n  userData: |\n${indented(text, 4)}\n`;

  test.each([
    ['a manifest', 'k.yaml', (text) => text],
    ['a heredoc', 'k.tf', heredoc],
  ])('%s gets every field', async (_, file, wrap) => {
    const files = { [file]: wrap(nodeClass(AL2, { more: fields(userData) })) };
    const { changed, back } = await thereAndBack(files, change);
    const more =
      '  amiFamily: AL2023\n  userData: |\n    #!/bin/bash\n    echo hunter2 >/etc/token\n  kubelet:\n    maxPods: 58\n';
    expect(changed).toEqual({ [file]: wrap(nodeClass(NEW, { more })) });
    expect(back).toEqual(files);
  });

  test("an overlay's patch takes the new field, and the base stays", async () => {
    const files = {
      ...base(OLD),
      'envs/prod/kustomization.yaml': overlay(),
      'envs/prod/class.yaml': mergePatch(AL2) + fields(userData),
    };
    const { changed } = await thereAndBack(files, change);
    expect(Object.keys(changed)).toEqual(['envs/prod/class.yaml']);
    expect(parse(changed['envs/prod/class.yaml']).spec).toEqual(change.after);
  });

  test('the family is found beside the alias in values', async () => {
    const template = nodeClass('{{ .Values.class.alias }}', { more: '  amiFamily: {{ .Values.class.amiFamily }}\n' });
    const files = { 'c/templates/k.yaml': template, 'c/values.yaml': `class:\n  alias: ${AL2}\n  amiFamily: AL2\n` };
    const { changed } = await thereAndBack(files, editOf({ from: AL2, more: { amiFamily: 'AL2' } }));
    expect(changed).toEqual({ 'c/values.yaml': `class:\n  alias: ${NEW}\n  amiFamily: AL2023\n` });
  });

  test.each([
    ['filled in', nodeClass(AL2, { more: fields(userData.replace('hunter2', '{{ .Values.token }}')) })],
    ['under a directive', nodeClass(AL2, { more: `${fields(userData)}  {{- toYaml .Values.more | nindent 2 }}\n` })],
  ])('with user data that is %s, nothing changes, and no value of it is told', async (_, text) => {
    const { changed, remaining } = await edit({ 'c/templates/k.yaml': text }, change);
    expect(changed).toEqual({});
    expect(remaining).toEqual([
      expect.stringContaining(`set the alias from "${AL2}" to "${NEW}", and set spec.amiFamily`),
    ]);
    expect(remaining.join()).not.toContain('hunter2');
  });
});

describe('it names the edit, and makes none', () => {
  const two = { 'envs/prod/kustomization.yaml': overlay(), 'envs/test/kustomization.yaml': overlay() };
  test.each(
    [
      ['another pin in Git', { 'k.yaml': nodeClass('al2023@v20250101') }, /k.yaml:7 is not what the cluster has/],
      ['YAML that is broken', { 'k.yaml': nodeClass(OLD).replace('  name', '\tname') }, /k.yaml:4: It was not read/],
      ['no such class', { 'k.yaml': nodeClass(OLD, { name: 'gpu' }) }, /is not written out/],
      ['two clusters', { 'a/k.yaml': nodeClass(OLD), 'b/k.yaml': nodeClass(NEW) }, /a\/k.yaml:7 or b\/k.yaml:7/],
      ['a base of two overlays', { ...base(OLD), ...two }, /base\/class.yaml:7 may serve other clusters/],
      [
        "a patch that may be another's",
        { ...base(OLD), ...two, 'envs/test/kustomization.yaml': overlay(jsonPatch(OLD)) },
        /--path/,
      ],
      [
        'a file of two installs',
        { 'a/main.tf': install('a'), 'b/main.tf': install('b'), 'k.yaml': nodeClass(OLD) },
        /other clusters/,
        [],
        { clusterName: 'b' },
      ],
      [
        'a value of two classes',
        { 'k.tf': `${hclClass('var.alias')}variable "alias" {\n  default = "${OLD}"\n}\n` },
        /another class/,
        [OLD],
      ],
      [
        'two files of values',
        {
          'c/templates/k.yaml': nodeClass('{{ .Values.ami }}'),
          'c/values.yaml': `ami: ${OLD}\n`,
          'c/test.yaml': `ami: ${OLD}\n`,
        },
        /could be the one at/,
      ],
    ].map(([title, files, why, others = [], request = {}]) => [title, files, why, others, request]),
  )('%s', async (_, files, why, others, request) => {
    const { changed, remaining } = await edit(files, editOf({ others }), request);
    expect(changed).toEqual({});
    expect(remaining).toEqual([expect.stringMatching(why)]);
    expect(remaining[0]).toContain(`EC2NodeClass default: In one commit, set the alias from "${OLD}" to "${NEW}".`);
  });
});
