// Karpenter 0.36.2 and a pool with kubelet settings, installed by the real OpenTofu and its Helm and Kubernetes providers.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { repositoryTools } from '../../../scripts/toolchain.js';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { outputOf, run } from '../../sandbox/programs.ts';
import { startChartRepository } from '../../support/chart-repository.ts';
import { writeFiles } from '../../support/checkouts.ts';
import { runbook } from '../../support/runbook.ts';
import { startScene } from '../../support/upgrade.ts';
import { DEPLOYMENT } from './handoff.ts';

const providers = (kubeconfig: string) => `terraform {
  required_providers {
    helm       = { source = "registry.terraform.io/hashicorp/helm" }
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}

provider "helm" {
  kubernetes = { config_path = "${kubeconfig}" }
}

provider "kubernetes" {
  config_path = "${kubeconfig}"
}
`;

const release = (repository: string, roleArn: string) => `resource "helm_release" "karpenter" {
  name       = "karpenter"
  namespace  = "karpenter"
  repository = "${repository}"
  chart      = "karpenter"
  version    = "0.36.2"
  wait       = false

  values = [<<-EOT
    settings:
      clusterName: demo # as in EKS
      interruptionQueue: demo
    serviceAccount:
      annotations:
        eks.amazonaws.com/role-arn: ${roleArn}
  EOT
  ]
}
`;

const POOLS = `resource "kubernetes_manifest" "class" {
  manifest = {
    apiVersion = "karpenter.k8s.aws/v1beta1"
    kind       = "EC2NodeClass"
    metadata   = { name = "tuned" }
    spec = {
      amiFamily                  = "AL2"
      role                       = "KarpenterNodeRole-demo"
      subnetSelectorTerms        = [{ tags = { "karpenter.sh/discovery" = "demo" } }]
      securityGroupSelectorTerms = [{ tags = { "karpenter.sh/discovery" = "demo" } }]
    }
  }
}

resource "kubernetes_manifest" "pool" {
  manifest = {
    apiVersion = "karpenter.sh/v1beta1"
    kind       = "NodePool"
    metadata   = { name = "tuned" }
    spec = {
      template = {
        metadata = { labels = { pool = "tuned" } }
        spec = {
          nodeClassRef = { name = "tuned" }
          requirements = [{ key = "kubernetes.io/os", operator = "In", values = ["linux"] }]
          kubelet      = { maxPods = 42 }
        }
      }
      disruption = { consolidationPolicy = "WhenUnderutilized", expireAfter = "720h" }
    }
  }
}
`;

const labels = { pool: 'tuned' };
const WORKLOAD = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'tuned', namespace: 'default' },
  spec: {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { nodeSelector: labels, containers: [{ name: 'pause', image: 'pause' }] } },
  },
};

export type TerraformScene = Awaited<ReturnType<typeof startTerraformScene>>;

export async function startTerraformScene() {
  const tools = repositoryTools(PROJECT_ROOT);
  const scene = await startScene({ nodes: 0 });
  const { sandbox } = scene;
  const charts = await startChartRepository(sandbox.env.KARPENTER_UPGRADE_MIRROR!);
  const stop = () => scene.stop().finally(charts.stop);
  const cwd = writeFiles(join(sandbox.dir, 'checkout'), {
    'providers.tf': providers(sandbox.env.KUBECONFIG!),
    'main.tf': release(charts.url, sandbox.roleArn),
    'pools.tf': POOLS,
  });
  const mirror = `provider_installation {\n  filesystem_mirror {\n    path = "${join(tools.bin, '../plugins')}"\n  }\n}\n`;
  const env = {
    PATH: `${process.env.PATH}:${tools.bin}`,
    HOME: writeFiles(join(sandbox.dir, 'tofu-home'), { '.tofurc': mirror }),
  };
  const tofu = (...args: string[]) => outputOf('tofu', [...args, '-no-color'], { cwd, env });
  const plan = () => run('tofu', ['plan', '-detailed-exitcode', '-no-color'], { cwd, env });

  /** `edit`, and then an apply that destroys nothing. No file is touched in any other way. Returns what it left. */
  async function editAndApply() {
    const { code, stderr } = await sandbox.cli(['edit', '--repo', cwd]);
    if (code !== 0) throw new Error(`edit exited ${code}: ${stderr}`);
    const [, forgotten] = /terraform state rm (.*)/.exec(stderr) ?? [];
    if (forgotten) {
      // Once a removed block is enough for the provider, this fails, and `edit` should no longer ask for the command.
      expect(await plan()).toMatchObject({ code: 1, stderr: expect.stringContaining('UpgradeResourceState') });
      await outputOf('tofu', ['state', 'rm', ...forgotten.split(' ')], { cwd, env });
    }
    const applied = await tofu('apply', '-auto-approve').catch((error) => {
      throw new Error(`${error.message}\n${['main.tf', 'pools.tf'].map(read).join('\n')}`);
    });
    expect(applied).toContain(' 0 destroyed');
    return stderr.match(/^- .*/gm) ?? [];
  }
  const read = (file: string) => readFileSync(join(cwd, file), 'utf8');

  try {
    await sandbox.helm('uninstall', 'karpenter', '--namespace=karpenter');
    await tofu('init');
    await tofu('apply', '-auto-approve');
    await sandbox.apply(WORKLOAD);
    await runbook(sandbox).rolledOut();
    await sandbox.waitFor(
      'a node of the pool',
      async () => (await sandbox.get('/apis/apps/v1/namespaces/default/deployments/tuned')).status.readyReplicas,
    );
  } catch (error) {
    await stop();
    throw error;
  }
  return { ...scene, stop, read, editAndApply, plan, fleet: await sandbox.fleet() };
}

export async function expectInStep({ sandbox, plan, fleet, read }: TerraformScene) {
  expect(await plan()).toMatchObject({ code: 0, stdout: expect.stringContaining('No changes.') });
  expect((await sandbox.get(DEPLOYMENT)).spec.template.spec.containers[0].image).toContain(':1.14.1@');
  expect((await sandbox.get('/apis/karpenter.k8s.aws/v1/ec2nodeclasses/tuned')).spec.kubelet).toEqual({ maxPods: 42 });
  const claims = await sandbox.list('/apis/karpenter.sh/v1/nodeclaims');
  expect(claims.map(({ metadata }) => metadata.labels['karpenter.sh/nodepool'])).toEqual(['tuned']);
  expect(claims[0].status.conditions).not.toContainEqual(expect.objectContaining({ type: 'Drifted', status: 'True' }));
  expect(await sandbox.fleet()).toEqual(fleet);
  expect(read('main.tf')).toContain('clusterName: demo # as in EKS');
}
