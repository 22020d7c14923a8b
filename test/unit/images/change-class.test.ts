import { execFileSync } from 'node:child_process';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { changeClass } from '../../../src/features/images/change-class.ts';
import { withClassCatchUp } from '../../../src/features/images/class-handoff.ts';
import { changeOfClass } from '../../../src/karpenter/images/class-change.ts';
import { withMergePatch } from '../../../src/lib/json.ts';
import { commitsOf } from '../../../src/plan/commits.ts';
import { configOf } from '../../support/snapshot.ts';
import { stubCluster } from '../../support/stub-cluster.ts';

const [OLD, NEW] = ['al2@v20251101', 'al2023@v20260801'];
const USER_DATA =
  '#!/bin/bash\necho hunter2 >/etc/token\n/etc/eks/bootstrap.sh demo --kubelet-extra-args --max-pods=58\n';
const SPEC = { amiSelectorTerms: [{ alias: OLD }], amiFamily: 'AL2', userData: USER_DATA, role: 'nodes' };
const { after, before } = changeOfClass(SPEC, NEW);
const FORWARD = { name: 'default', alias: NEW, fields: after, replaces: before };
const BACK = { name: 'default', alias: OLD, fields: before, replaces: after };
const HELM = {
  labels: { 'app.kubernetes.io/managed-by': 'Helm' },
  annotations: { 'meta.helm.sh/release-name': 'pools', 'meta.helm.sh/release-namespace': 'karpenter' },
};

function scene({ marks = {}, managedBy = 'Auto' } = {}) {
  const cluster = stubCluster();
  const live = cluster.find('EC2NodeClass', 'default');
  live.spec = structuredClone(SPEC);
  Object.assign(live.metadata, marks);
  const { context } = cluster;
  context.hop = `default=${NEW}`;
  context.spec.karpenter.managedBy = managedBy;
  const { list } = context.kube;
  // The stub's copies are of another realm, and cannot be written as YAML.
  context.kube.list = async (...args) => JSON.parse(JSON.stringify(await list(...args)));
  context.kube.patch = async (_ref, { spec }) => void (live.spec = withMergePatch(live.spec, spec));
  const inspect = (args) => changeClass.inspect(JSON.parse(JSON.stringify(args)), context);
  async function run(args) {
    await (await inspect(args)).apply();
    return (await inspect(args)).state;
  }
  return { cluster, context, live, inspect, run };
}

describe('in place', () => {
  test('it changes a class with no owner, puts it back exactly, and owes no commit', async () => {
    const { live, run, context } = scene();
    expect(await run(FORWARD)).toBe('Done');
    expect(live.spec).toMatchObject({
      amiSelectorTerms: [{ alias: NEW }],
      amiFamily: 'AL2023',
      kubelet: { maxPods: 58 },
    });
    expect(await withClassCatchUp(context, undefined)).toBeUndefined();
    expect(await run(BACK)).toBe('Done');
    expect(live.spec).toEqual(SPEC);
  });

  test('user data that was edited since the plan is not overwritten', async () => {
    const { live, inspect } = scene();
    live.spec.userData += '# later\n';
    expect((await inspect(FORWARD)).problem.details).toMatchObject({
      code: 'ClassChanged',
      cause: expect.stringContaining('userData'),
    });
  });

  test('a deleted class fails the step', async () => {
    const { cluster, inspect } = scene();
    cluster.remove('EC2NodeClass', 'default');
    expect((await inspect(FORWARD)).problem.details.code).toBe('ClassNotFound');
  });

  test('under managedBy: Operator a commit is owed, alone or with that of the charts, until the class is back', async () => {
    const { run, context } = scene({ marks: HELM, managedBy: 'Operator' });
    expect(await run(FORWARD)).toBe('Done');
    const { change } = await withClassCatchUp(context, undefined);
    expect(change).toMatchObject({ purpose: 'CatchUp', owner: expect.stringContaining('karpenter/pools') });
    expect(change.edits.classes).toMatchObject([
      { before: { amiFamily: 'AL2', userData: USER_DATA }, after: { amiFamily: 'AL2023' } },
    ]);

    const edits = { owners: [{ kind: 'Terraform', name: '' }], charts: [] };
    const ofCharts = {
      purpose: 'CatchUp',
      id: 'charts',
      summary: 'Charts.',
      files: { 'README.txt': 'Charts.' },
      edits,
    };
    const both = (await withClassCatchUp(context, { change: ofCharts, isObservable: true })).change;
    expect(both).toMatchObject({
      id: 'charts',
      owner: expect.stringMatching(/Terraform.*pools/),
      edits: { charts: [], classes: change.edits.classes },
    });
    expect(Object.keys(both.files)).toContain('ec2nodeclass-default.patch.yaml');

    await run(BACK);
    expect(await withClassCatchUp(context, undefined)).toBeUndefined();
  });
});

describe('through an owner', () => {
  test('it waits until the class has every field, and asks only for what is left', async () => {
    const { live, inspect } = scene({ marks: HELM });
    const { state, message, pendingChange } = await inspect(FORWARD);
    expect([state, live.spec]).toEqual(['Waiting', SPEC]);
    expect(parse(pendingChange.files['ec2nodeclass-default.patch.yaml'])).toEqual({ spec: after });
    const { edits, files, ...shown } = pendingChange;
    expect(
      JSON.stringify([message, shown, files['README.txt'], changeClass.plan('h', FORWARD).description]),
    ).not.toContain('hunter2');

    live.spec = withMergePatch(live.spec, { ...after, kubelet: null });
    const second = (await inspect(FORWARD)).pendingChange;
    expect([second.id, second.summary]).toEqual([
      pendingChange.id,
      'In EC2NodeClass default, set kubelet exactly as published.',
    ]);
    live.spec = withMergePatch(live.spec, after);
    expect((await inspect(FORWARD)).state).toBe('Done');
  });

  test('the way back is another change, and both ids are valid in a branch name', async () => {
    const { live, inspect } = scene({ marks: HELM });
    const forward = (await inspect(FORWARD)).pendingChange;
    live.spec = withMergePatch(live.spec, after);
    const back = (await inspect(BACK)).pendingChange;
    expect(back.id).not.toBe(forward.id);
    for (const { id } of [forward, back]) execFileSync('git', ['check-ref-format', `refs/heads/${id}`]);
    expect([forward, back].map(({ explanation }) => explanation.title)).toEqual([
      `Move EC2NodeClass default to ${NEW}`,
      `Put EC2NodeClass default back to ${OLD}`,
    ]);
  });

  test.each([
    ['Auto', 1],
    ['Operator', 0],
  ])('with managedBy: %s the plan lists %i commits', (managedBy, count) => {
    const classes = [configOf({ kind: 'EC2NodeClass', metadata: { name: 'default', ...HELM } })];
    const cluster = { classes, pools: [], provisioners: [], nodeTemplates: [] };
    expect(commitsOf([changeClass.plan(`default=${NEW}`, FORWARD)], { findings: [], managedBy, cluster })).toHaveLength(
      count,
    );
  });
});
