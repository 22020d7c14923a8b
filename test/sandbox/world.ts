import { readFileSync } from 'node:fs';
import { type SandboxAws, startAws } from './aws/index.ts';
import { miniatureMirror } from './charts/index.ts';
import { Api } from './cluster/api.ts';
import type { ControlPlane } from './cluster/control-plane.ts';
import type { Controls } from './control.ts';
import type { Variables } from './environment.ts';
import { namesOf } from './install/chart.ts';
import { installKarpenter } from './install/index.ts';
import { installValues } from './install/values.ts';
import type { Stalls } from './karpenter/controllers/takeover.ts';
import { startKarpenter } from './karpenter/index.ts';
import { startKubelets } from './kubelet/index.ts';
import type { RuntimeOptions } from './kubelet/karpenter-runtime.ts';
import { startServiceProxy } from './kubelet/service-proxy.ts';
import type { Layout } from './layout.ts';
import type { Lifetime } from './lifetime.ts';
import { checkMirror, registryOf } from './mirror.ts';
import type { SandboxOptions } from './options.ts';

/** What the daemon has before there is more than a control plane. */
export interface Site {
  layout: Layout;
  options: SandboxOptions;
  lifetime: Lifetime;
  controlPlane: ControlPlane;
  progress(line: string): void;
}

export interface World {
  variables: Variables;
  controls: Omit<Controls, 'restartApiServer'>;
  roleArn: string;
}

/** Adds AWS, the nodes, Karpenter and the workload to a control plane that may still be starting. */
export async function startWorld(site: Site): Promise<World> {
  const { layout, options, controlPlane } = site;
  const [aws, mirror] = await Promise.all([startAccount(site), chooseMirror(site)]);
  const { chart, template } = checkMirror(mirror, options.from);
  const admin = controlPlane.accessOf('admin');
  const names = await namesOf({ options, chart, values: installValues(options, { endpoint: admin.url }) });
  const { roleArn } = await aws.gettingStarted({
    template: readFileSync(template, 'utf8'),
    namespace: options.namespace,
    serviceAccount: names.serviceAccount,
    identity: options.identity,
    stack: options.stack,
    roleName: options.roleName,
  });

  await controlPlane.ready();
  controlPlane.startScheduler();
  const access = controlPlane.accessOf('kubelet');
  const api = new Api(access);
  const { cloud } = aws;
  const { kubernetes } = options;
  const stalls: Stalls = new Map();
  const program = await chooseProgram(site, aws, (setup) => startKarpenter(setup, stalls));
  const registry = registryOf(mirror);
  const kubelets = startKubelets({ api, access, cloud, kubernetes, registry, logs: layout.logs, ...program });
  const proxy = await startServiceProxy(api, kubelets);
  const values = installValues(options, { endpoint: admin.url, roleArn });
  await installKarpenter(site, new Api(admin), { options, chart, values }, names.deployment);

  return {
    roleArn,
    // This account's IAM changes take effect at once, unless a test delays them.
    variables: { ...aws.env, KARPENTER_UPGRADE_MIRROR: mirror, KARPENTER_UPGRADE_IAM_PROPAGATION_SECONDS: '0' },
    controls: {
      async setKubernetes(minor) {
        // As on EKS, the cluster reports its old version until the update has ended.
        await controlPlane.moveTo(minor, () => aws.eks.set({ status: 'UPDATING' }));
        aws.eks.set({ status: 'ACTIVE' }, minor);
      },
      setNodeFaults: async (faults) => kubelets.setFaults(faults),
      crashLoop: async (version, on) => void (on ? kubelets.crashing.add(version) : kubelets.crashing.delete(version)),
      hangWebhook: async (version, on) => proxy.hang(version, Boolean(on)),
      stallLeader: async (version, stage) => void stalls.set(version, stage),
      instances: async () => cloud.instances(),
      addInstances: async (instances) => cloud.addUnattended(instances),
    },
  };
}

async function startAccount({ layout, options, controlPlane, lifetime }: Site): ReturnType<typeof startAws> {
  const { partition, region, clusterName, kubernetes: kubernetesVersion } = options;
  const apiServer = controlPlane.accessOf('admin');
  const aws = await startAws({ dir: layout.logs, partition, region, clusterName, kubernetesVersion, apiServer });
  lifetime.onEnd(() => aws.stop());
  return aws;
}

async function chooseProgram(
  site: Site,
  aws: SandboxAws,
  standIn: RuntimeOptions['startProgram'],
): Promise<Pick<RuntimeOptions, 'startProgram'> & { bootMs: number }> {
  const { controllers } = site.options;
  if (!controllers) return { startProgram: standIn, bootMs: 0 };
  const { BOOT_MS, realOrStandIn } = await import('./real/index.ts');
  return { startProgram: realOrStandIn(site, controllers, await aws.openGateway(), standIn), bootMs: BOOT_MS };
}

async function chooseMirror({ options, progress }: Site): Promise<string> {
  if (options.mirror) {
    progress(`Using the charts and templates in ${options.mirror}`);
    return options.mirror;
  }
  const { dir, realCrds } = await miniatureMirror();
  progress(`Using miniature charts, with ${realCrds ? 'the published' : 'miniature'} CRDs and templates`);
  return dir;
}
