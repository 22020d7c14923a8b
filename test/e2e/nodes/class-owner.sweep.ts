import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { writeFiles } from '../../support/checkouts.ts';
import { scratchFolders } from '../../support/scratch.ts';
import { conditionOf, scenePerTest, type Status } from '../../support/upgrade.ts';
import { heldNodes } from '../upgrade/world.ts';
import { AL2, CLASS, CRASHES, imageOf, imageSpec, reach, until } from './moves.ts';

const [start, scratch] = [scenePerTest(), scratchFolders()];

test("a class that Flux owns gets its image by edit's commit, and loses a bad one by another", async () => {
  const scene = await start({ from: '1.14.1', alias: AL2, nodes: 2 });
  const { sandbox, upgrade } = scene;
  const { apiVersion, kind, spec } = await sandbox.get(CLASS);
  const userData = '#!/bin/bash\n/etc/eks/bootstrap.sh demo --kubelet-extra-args "--max-pods=42"\n';
  const declared = stringify({ apiVersion, kind, metadata: { name: 'default' }, spec: { ...spec, userData } });
  const repo = writeFiles(scratch(), { 'class.yaml': declared });
  const sync = () => sandbox.apply(readFileSync(join(repo, 'class.yaml'), 'utf8'));
  const labels = {
    'kustomize.toolkit.fluxcd.io/name': 'pools',
    'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
  };
  await sandbox.patch(CLASS, { metadata: { labels } });
  const { spec: before } = await sync();
  await sandbox.waitFor('the nodes to get that user data', async () => {
    const hashOf = ({ metadata }: Status) => metadata.annotations?.['karpenter.k8s.aws/ec2nodeclass-hash'];
    const [nodeClass, claims] = [await sandbox.get(CLASS), await sandbox.list('/apis/karpenter.sh/v1/nodeclaims')];
    return claims.length === 2 && claims.every((claim) => hashOf(claim) === hashOf(nodeClass));
  });
  await sandbox.setNodeFaults({ crashLoops: [{ image: imageOf(CRASHES), labels: { app: 'workload' } }] });
  await upgrade.apply({ nodes: imageSpec(CRASHES), verify: { soak: '0s', failAfter: '3s' } });

  async function commitNext(earlier?: string) {
    const status = await until(scene, 'a change', ({ pendingChange }) => pendingChange && pendingChange.id !== earlier);
    expect(JSON.stringify(status)).not.toContain('#!/bin/bash');
    expect(await heldNodes(sandbox)).not.toEqual([]);
    expect(await sandbox.cli(['edit', '--repo', repo])).toMatchObject({ code: 0 });
    return { id: status.pendingChange.id, spec: (await sync()).spec };
  }
  const forward = await commitNext();
  expect(forward.spec).toMatchObject({ amiSelectorTerms: [{ alias: CRASHES }], kubelet: { maxPods: 42 } });
  expect((await commitNext(forward.id)).spec).toEqual(before);
  expect(conditionOf(await reach(scene, 'RolledBack'), 'Stalled').reason).toBe('WorkloadUnhealthy');
  expect(await heldNodes(sandbox)).toEqual([]);
}, 600_000);
