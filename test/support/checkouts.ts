// Small checkouts, one for each way to keep Karpenter in Git. All hold the same install at 0.32.10.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

export type Files = Record<string, string | Buffer>;

export function writeFiles(dir: string, files: Files): string {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

export function readFiles(dir: string): Record<string, string> {
  const paths = readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(dir, join(entry.parentPath, entry.name)))
    .filter((path) => !path.startsWith('.git/'));
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(dir, path), 'utf8')]));
}

export const indented = (text: string, by: number) => text.trimEnd().replace(/^(?=.)/gm, ' '.repeat(by));

/** Two keys get new names on the way to 0.37, and two defaults change. */
export const values = (cluster = 'demo') => `replicas: 3 # one for each zone
settings:
  aws:
    # The cluster's own name.
    clusterName: ${cluster}
    interruptionQueueName: interruptions
`;

const HCL_VALUES = `{
    replicas = 3 # one for each zone
    settings = {
      aws = {
        clusterName           = var.cluster
        interruptionQueueName = "interruptions"
      }
    }
  }`;

const SET = [
  ['replicas', '3'],
  ['settings.aws.clusterName', 'var.cluster'],
  ['settings.aws.interruptionQueueName', '"interruptions"'],
];
const SET_BLOCKS = SET.map(([name, value]) => `  set {\n    name  = "${name}"\n    value = ${value}\n  }`).join('\n\n');
const SET_LIST = `  set = [\n${SET.map(([name, value]) => `    { name = "${name}", value = ${value} },\n`).join('')}  ]`;

export const helmRelease = (version: string, body = '', repository = 'oci://public.ecr.aws/karpenter') =>
  `resource "helm_release" "karpenter" {
  name       = "karpenter"
  namespace  = "autoscaling"
  repository = "${repository}"
  chart      = "karpenter"
  version    = ${version}
${body && `\n${body}\n`}}
`;

/** It stands in for the published module, which only a registry has, and gives back what it is passed. */
const ADDONS_MODULE = `variable "enable_karpenter" {}
variable "karpenter" { type = any }
variable "cluster_name" {}

output "inputs" { value = var.karpenter }
`;

export function checkouts(url: string): Record<string, { layout: string; files: Files }> {
  const terraform = (version: string, body: string, more: Files = {}) => ({
    layout: 'terraform',
    files: {
      'main.tf': helmRelease(version, body, url),
      'cluster.tf': 'variable "cluster" {\n  default = "demo"\n}\n',
      ...more,
    },
  });
  const source = `repoURL: ${url}\nchart: karpenter\ntargetRevision: v0.32.10\nhelm:\n  releaseName: karpenter\n`;
  const application = (spec: string) => `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: karpenter
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: autoscaling
${indented(spec, 2)}
`;
  const release = (spec: string) => `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: karpenter
  namespace: autoscaling
spec:
  interval: 10m
${indented(spec, 2)}
`;
  const sourceObject = (kind: string, spec: string) =>
    `apiVersion: source.toolkit.fluxcd.io/v1\nkind: ${kind}\nmetadata:\n  name: karpenter\n  namespace: autoscaling\nspec:\n${indented(spec, 2)}\n`;
  const helmfile = (version: string, list: string) => `repositories:
  - name: published
    url: ${url}

releases:
  - name: karpenter
    namespace: autoscaling
    chart: published/karpenter
    version: ${version}
    values:
      - ${list}
`;
  return {
    'Terraform, a literal and a heredoc': terraform(
      '"v0.32.10"',
      `  values = [\n    <<-EOT\n${indented(values('${var.cluster}'), 4)}\n    EOT\n  ]`,
    ),
    'Terraform, a variable and set blocks': terraform('var.chart', SET_BLOCKS, {
      'variables.tf': 'variable "chart" {\n  default = "v0.32.10"\n}\n',
    }),
    'Terraform, tfvars and a set list': terraform('var.chart', SET_LIST, {
      'variables.tf': 'variable "chart" {\n  default = "v0.31.4"\n}\n',
      'terraform.tfvars': 'chart = "v0.32.10"\n',
    }),
    'Terraform, a local and yamlencode': terraform(
      'local.charts.autoscaler',
      `  values = [yamlencode(${HCL_VALUES})]`,
      {
        'locals.tf': 'locals {\n  charts = {\n    autoscaler = "v0.32.10"\n  }\n}\n',
      },
    ),
    'Terraform, templatefile': terraform(
      '"v0.32.10"',
      '  values = [templatefile("${path.module}/values.tftpl", { name = var.cluster })]',
      {
        'values.tftpl': values('${lower(name)}'),
      },
    ),
    'Terraform, a file': terraform('"v0.32.10"', '  values = [file("values.yaml")]', { 'values.yaml': values() }),
    'the eks-blueprints-addons module': {
      layout: 'eks-blueprints-addons',
      files: {
        'modules/eks-blueprints-addons/main.tf': ADDONS_MODULE,
        'main.tf': `module "addons" {
  source       = "./modules/eks-blueprints-addons"
  cluster_name = "demo"

  enable_karpenter = true
  karpenter = {
    chart_version = "v0.32.10"
    namespace     = "autoscaling"
    repository    = "${url}"
    values = [<<-EOT
${indented(values(), 6)}
    EOT
    ]
  }
}

output "inputs" { value = module.addons.inputs }
`,
      },
    },
    'an Application with values as text': {
      layout: 'argocd',
      files: { 'app.yaml': application(`source:\n${indented(`${source}  values: |\n${indented(values(), 4)}`, 2)}`) },
    },
    'an Application with several sources and a values file': {
      layout: 'argocd',
      files: {
        'app.yaml': application(
          `sources:\n  - repoURL: https://git.example/platform\n    ref: git\n  - ${indented(`${source}  valueFiles:\n    - $git/config/values.yaml`, 4).trimStart()}`,
        ),
        'config/values.yaml': values(),
      },
    },
    'an Application with valuesObject and parameters': {
      layout: 'argocd',
      files: {
        'app.yaml': application(
          `source:\n${indented(`${source}  valuesObject:\n${indented(values('none'), 4)}\n  parameters:\n    - name: settings.aws.clusterName\n      value: demo`, 2)}`,
        ),
      },
    },
    'an ApplicationSet': {
      layout: 'applicationset',
      files: {
        'set.yaml': `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: karpenter
spec:
  generators:
    - list:
        elements:
          - cluster: demo
            version: v0.32.10
  template:
    metadata:
      name: karpenter-{{cluster}}
    spec:
      project: default
      destination:
        name: '{{cluster}}'
        namespace: autoscaling
      source:
${indented(`${source.replace('v0.32.10', "'{{version}}'")}  values: |\n${indented(values('{{cluster}}'), 4)}`, 8)}
`,
      },
    },
    'Flux with a HelmRepository': {
      layout: 'flux',
      files: {
        'kustomization.yaml': 'resources:\n  - source.yaml\n  - release.yaml\n',
        'source.yaml': sourceObject('HelmRepository', `url: ${url}`),
        'release.yaml': release(
          `chart:\n  spec:\n    chart: karpenter\n    version: v0.32.10\n    sourceRef:\n      kind: HelmRepository\n      name: karpenter\nvalues:\n${indented(values(), 2)}`,
        ),
      },
    },
    'Flux with an OCIRepository and a generated ConfigMap': {
      layout: 'flux',
      files: {
        'kustomization.yaml':
          'resources:\n  - source.yaml\n  - release.yaml\nconfigMapGenerator:\n  - name: settings\n    files:\n      - values.yaml=own.yaml\n    options:\n      disableNameSuffixHash: true\n',
        'source.yaml': sourceObject(
          'OCIRepository',
          'url: oci://public.ecr.aws/karpenter/karpenter\nref:\n  tag: v0.32.10',
        ),
        'release.yaml': release(
          'chartRef:\n  kind: OCIRepository\n  name: karpenter\nvaluesFrom:\n  - kind: ConfigMap\n    name: settings',
        ),
        'own.yaml': values(),
      },
    },
    'a wrapper chart': {
      layout: 'wrapper-chart',
      files: {
        'Chart.yaml': `apiVersion: v2\nname: platform\nversion: 1.0.0\ndependencies:\n  - name: karpenter\n    version: v0.32.10\n    repository: ${url}\n`,
        'values.yaml': `karpenter:\n${indented(values('none'), 2)}\n`,
        'values-demo.yaml': 'karpenter:\n  settings:\n    aws:\n      clusterName: demo\n',
      },
    },
    helmfile: {
      layout: 'helmfile',
      files: { 'helmfile.yaml': helmfile('v0.32.10', 'values.yaml'), 'values.yaml': values() },
    },
    'helmfile with templates': {
      layout: 'helmfile',
      files: {
        'helmfile.yaml.gotmpl': `environments:\n  default:\n    values:\n      - default.yaml\n---\n${helmfile('{{ .Values.chart }}', 'values.yaml.gotmpl')}`,
        'default.yaml': 'chart: v0.32.10\ncluster: demo\n',
        'values.yaml.gotmpl': values('{{ .Values.cluster | quote }}'),
      },
    },
    'kustomize helmCharts': {
      layout: 'kustomize',
      files: {
        'kustomization.yaml': `helmCharts:\n  - name: karpenter\n    repo: ${url}\n    version: v0.32.10\n    releaseName: karpenter\n    namespace: autoscaling\n    includeCRDs: true\n    valuesFile: values.yaml\n`,
        'values.yaml': values(),
      },
    },
  };
}
