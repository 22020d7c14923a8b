// A cluster under real controllers, with the settings that a conversion could lose, and checks of what it went through.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { gettingStartedObjects } from '../sandbox/karpenter/defaults.ts';
import { CRDS } from '../support/runbook.ts';
import type { Sandbox } from '../support/sandbox.ts';
import { AT_REST, type Scene, type Status } from '../support/upgrade.ts';

export const RUN_MS = 900_000;
export const VERIFY = { soak: '10s', timeout: '5m' };

export const KUBELET = {
  maxPods: 42,
  cpuCFSQuota: false,
  kubeReserved: { cpu: '200m', memory: '100Mi' },
  evictionSoft: { 'memory.available': '5%' },
  evictionSoftGracePeriod: { 'memory.available': '1m0s' },
};

export const hasCondition = ({ status }: Status, type: string) =>
  Boolean(status?.conditions?.some((one: Status) => one.type === type && one.status === 'True'));

/** At the version in which they are stored, so that reading needs no webhook. */
export async function listStored(sandbox: Sandbox, plural: string, group = 'karpenter.sh') {
  const { spec } = await sandbox.get(`${CRDS}/${plural}.${group}`);
  return sandbox.list(`/apis/${group}/${spec.versions.find((one: Status) => one.storage).name}/${plural}`);
}

/** Adds `tuned` to a beta release: an AL2023 class, a tainted pool with kubelet settings, and a pod on a node of it. */
export async function addTunedPool(sandbox: Sandbox) {
  const [nodeClass, pool] = gettingStartedObjects(sandbox.options.from, 'demo') as Status[];
  const metadata = { name: 'tuned' };
  const labels = { pool: 'tuned' };
  const taint = { key: 'tuned', value: 'true', effect: 'NoSchedule' };
  const disk = { deviceName: '/dev/xvda', ebs: { volumeSize: '50Gi', volumeType: 'gp3' } };
  const node = { ...pool.spec.template.spec, nodeClassRef: metadata, kubelet: KUBELET, taints: [taint] };
  const container = { name: 'pause', image: 'registry.k8s.io/pause:3.9' };
  const pod = { metadata: { labels }, spec: { nodeSelector: labels, tolerations: [taint], containers: [container] } };
  await sandbox.apply([
    {
      ...nodeClass,
      metadata,
      spec: { ...nodeClass.spec, amiFamily: 'AL2023', tags: { team: 'a' }, blockDeviceMappings: [disk] },
    },
    { ...pool, metadata, spec: { ...pool.spec, template: { metadata: { labels }, spec: node } } },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { ...metadata, namespace: 'default' },
      spec: { selector: { matchLabels: labels }, template: pod },
    },
  ]);
  await sandbox.waitFor('the tuned node', async () => {
    const claims = await listStored(sandbox, 'nodeclaims');
    const { status } = await sandbox.get('/apis/apps/v1/namespaces/default/deployments/tuned');
    return status.readyReplicas && claims.every((claim) => hasCondition(claim, 'Initialized'));
  });
}

export async function driftedPools(sandbox: Sandbox): Promise<string[]> {
  const claims = (await listStored(sandbox, 'nodeclaims')).filter((claim) => hasCondition(claim, 'Drifted'));
  return claims.map(({ metadata }) => metadata.labels['karpenter.sh/nodepool']);
}

/** Applies the spec, and resolves with the status at rest. It looks for drift all the while. */
export async function runUpgrade({ sandbox, upgrade }: Scene, spec: object) {
  const drifted = new Set<string>();
  const earlier = driftVerdicts(sandbox);
  const { metadata } = await upgrade.apply({ verify: VERIFY, ...spec });
  const noteDrift = async () => (await driftedPools(sandbox)).forEach((pool) => drifted.add(pool));
  const isOver = async () => {
    // Reading fails for moments while conversion is being set up.
    await noteDrift().catch(() => undefined);
    const { status } = await upgrade.read();
    return status.observedGeneration === metadata.generation && AT_REST.includes(status.phase) && status;
  };
  const status = await sandbox.waitFor('the run to end', isOver, { timeoutMs: RUN_MS, intervalMs: 1000 });
  await noteDrift();
  const stop = status.phase === 'Succeeded' ? {} : { message: status.message };
  const probes = status.steps.filter(({ name, state }: Status) => name === 'Probe' && state === 'Done');
  const unproved = probes.filter(({ message }: Status) => !/became Ready/.test(message)).map(({ hop }: Status) => hop);
  const verdicts = driftVerdicts(sandbox).filter((line) => !earlier.includes(line));
  return {
    phase: status.phase,
    version: status.currentVersion,
    driftedPools: [...drifted],
    verdicts,
    unproved,
    ...stop,
  };
}

export const succeededAt = (version: string) => ({
  phase: 'Succeeded',
  version,
  driftedPools: [],
  verdicts: [],
  unproved: [],
});

export async function expectHashVersions(sandbox: Sandbox, versions: { pool: string; class: string }) {
  const claims = await listStored(sandbox, 'nodeclaims');
  const found = claims.map(({ metadata: { annotations } }) => ({
    pool: annotations['karpenter.sh/nodepool-hash-version'],
    class: annotations['karpenter.k8s.aws/ec2nodeclass-hash-version'],
  }));
  expect(claims.length).toBeGreaterThan(0);
  expect(found).toEqual(claims.map(() => versions));
}

export function podLogs({ dir }: Sandbox): string {
  const logs = readdirSync(join(dir, 'logs')).filter((name) => name.startsWith('pod_'));
  return logs.map((name) => readFileSync(join(dir, 'logs', name), 'utf8')).join('');
}

/** At level debug a controller logs each claim that it finds drifted, even where the condition is gone before a look. */
export function driftVerdicts(sandbox: Sandbox): string[] {
  return podLogs(sandbox).match(/.*marking drifted.*/g) ?? [];
}

/** The releases whose pods ran the stand-in, and the panics of the others. */
export function podHistory(sandbox: Sandbox) {
  const text = podLogs(sandbox);
  const standIns = [...text.matchAll(/sandbox: (\S+) runs the stand-in/g)].map(([, version]) => version);
  return { standIns: [...new Set(standIns)], panics: text.match(/ panic: .*/g) ?? [] };
}

export async function deniedCalls(sandbox: Sandbox) {
  const denied = (await sandbox.aws.calls()).filter(
    (one) => one.caller === 'karpenter' && one.error === 'AccessDenied',
  );
  return [...new Set(denied.map(({ service, action }) => `${service}:${action}`))];
}
