// A commit that holds both charts may be applied in either order. Each test stops half way, and asks for a node there.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { stringify } from 'yaml';
import { readChange } from '../support/published-change.ts';
import { runbook } from '../support/runbook.ts';
import type { Sandbox } from '../support/sandbox.ts';
import { scenePerTest } from '../support/upgrade.ts';
import {
  addTunedPool,
  driftedPools,
  driftVerdicts,
  KUBELET,
  podHistory,
  podLogs,
  RUN_MS,
  runUpgrade,
  VERIFY,
} from './cluster.ts';
import { describeWithReal, REAL } from './folders.ts';

const startScene = scenePerTest();
const PATIENT = { timeoutMs: 300_000 };

/** Adds a pod that no node has room for. Returns a wait until it runs. */
async function askForNode(sandbox: Sandbox) {
  const labels = { app: 'half-way' };
  const containers = [{ name: 'pause', image: 'registry.k8s.io/pause:3.9', resources: { requests: { cpu: '7' } } }];
  const template = { metadata: { labels }, spec: { nodeSelector: { 'karpenter.sh/nodepool': 'default' }, containers } };
  const metadata = { name: 'half-way', namespace: 'default' };
  await sandbox.apply({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { selector: { matchLabels: labels }, template },
  });
  const isReady = async () =>
    (await sandbox.get('/apis/apps/v1/namespaces/default/deployments/half-way')).status.readyReplicas;
  return () => sandbox.waitFor('the new node', isReady, PATIENT);
}

describeWithReal(
  '1.0.14',
  '1.1.10',
  '1.14.1',
)('the CRDs and the controller of 1.14 in one commit', () => {
  it.each([
    ['1.0.14', 'karpenter-crd', 'karpenter'],
    ['1.0.14', 'karpenter', 'karpenter-crd'],
    ['1.1.10', 'karpenter', 'karpenter-crd'],
  ])(
    'from %s, with %s before %s',
    async (from, ...[first, second]) => {
      const scene = await startScene({ ...REAL, from, nodes: 1, values: { logLevel: 'debug' } });
      const { sandbox, upgrade } = scene;
      const before = await sandbox.list('/apis/karpenter.sh/v1/nodeclaims');
      await upgrade.apply({ targetVersion: '1.14', karpenter: { managedBy: 'External' }, verify: VERIFY });
      const status = await upgrade.until('the change', (now) => now.pendingChange?.id === '1.14.1-crds-controller');
      const { files } = (await readChange(scene, status))!;
      async function deploy(chart: string) {
        const values = join(sandbox.dir, `${chart}.yaml`);
        writeFileSync(values, files[chart === 'karpenter' ? 'values.yaml' : 'crd-values.yaml']!);
        const archive = join(REAL.mirror!, '1.14.1', `${chart}.tgz`);
        await sandbox.helm(
          'upgrade',
          '--install',
          chart,
          archive,
          '-n',
          'karpenter',
          '-f',
          values,
          '--skip-crds',
          '--disable-openapi-validation',
        );
      }

      await deploy(first);
      await runbook(sandbox).rolledOut();
      const half = await upgrade.until('one part', ({ message }) => /to go/.test(message) !== /image is/.test(message));
      expect(half.pendingChange.id).toBe('1.14.1-crds-controller');
      const launched = await askForNode(sandbox);
      if (first === 'karpenter-crd') await launched();
      else {
        expect(half.message).toContain('may be unable to launch nodes until its CRDs are applied');
        const isRefused = () => /creating node claim.*Unsupported value: \\"Gte/.test(podLogs(sandbox));
        await sandbox.waitFor('the old CRD to refuse the NodeClaim', isRefused, PATIENT);
      }
      await deploy(second);
      await launched();

      await upgrade.reach('Succeeded');
      const after = await sandbox.list('/apis/karpenter.sh/v1/nodeclaims');
      const uids = (claims) =>
        claims.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.uid);
      expect(uids(after)).toEqual(expect.arrayContaining(uids(before)));
      expect([await driftedPools(sandbox), driftVerdicts(sandbox), podHistory(sandbox).panics]).toEqual([[], [], []]);
      expect(podHistory(sandbox).standIns).toEqual([]);
    },
    RUN_MS,
  );
});

describeWithReal('0.37.8', '1.0.14')('a run that ends on 1.0', () => {
  it(
    'leaves pools in a state in which a server-side apply of what convert prints loses nothing',
    async () => {
      const scene = await startScene({ ...REAL, from: '0.37.8', nodes: 1, values: { logLevel: 'debug' } });
      const { sandbox } = scene;
      await addTunedPool(sandbox);
      const labels = { 'kustomize.toolkit.fluxcd.io/name': 'pools', 'kustomize.toolkit.fluxcd.io/namespace': 'flux' };
      const paths = ['karpenter.k8s.aws/v1beta1/ec2nodeclasses', 'karpenter.sh/v1beta1/nodepools'];
      const live = await Promise.all(paths.map((path) => sandbox.get(`/apis/${path}/tuned`)));
      const beta = live
        .map(({ apiVersion, kind, spec }) => stringify({ apiVersion, kind, metadata: { name: 'tuned', labels }, spec }))
        .join('---\n');
      async function sync(text: string) {
        writeFileSync(join(sandbox.dir, 'pools.yaml'), text);
        await sandbox.kubectl(
          'apply',
          '--server-side',
          '--force-conflicts',
          '--field-manager=kustomize-controller',
          '-f',
          join(sandbox.dir, 'pools.yaml'),
        );
      }
      await sync(beta);
      expect(await runUpgrade(scene, { targetVersion: '1.0' })).toMatchObject({ phase: 'Succeeded', driftedPools: [] });

      const converted = await sandbox.cli(['convert', '-f', '-'], { stdin: beta });
      expect(converted).toMatchObject({ code: 0 });
      await sync(converted.stdout);
      expect((await sandbox.get('/apis/karpenter.k8s.aws/v1/ec2nodeclasses/tuned')).spec.kubelet).toEqual(KUBELET);
      const launched = await askForNode(sandbox);
      await launched();
      expect([await driftedPools(sandbox), driftVerdicts(sandbox)]).toEqual([[], []]);
    },
    RUN_MS,
  );
});
