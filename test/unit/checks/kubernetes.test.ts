import { describe, expect, test } from '@jest/globals';
import { findingsAhead } from '../../../src/features/kubernetes/checks/ahead.ts';
import { controlPlaneWork, kubernetesFindings } from '../../../src/features/kubernetes/checks/readiness.ts';
import { eksSupportFindings } from '../../../src/features/kubernetes/checks/support.ts';
import { edit, worldOf, type World } from '../../support/snapshot.ts';
import { spares, trips } from './cases.ts';

const on =
  (kubernetes: string, alias: string) =>
  ({ cluster }: World) => {
    cluster.kubernetes = `v${kubernetes}.0`;
    edit(cluster.classes, (raw) => (raw.spec.amiSelectorTerms = [{ alias }]));
  };

const AL2 = 'AL2Unsupported';
const says = ['EC2NodeClass (default)', 'spec.nodes.images'];
trips(AL2, '1.6 on 1.33', { route: '1.5.0>1.6', damage: on('1.33', 'al2@latest') }, { hop: '1.6.8', says });
trips(AL2, 'a pin, further on', { route: '1.2.0>1.14', damage: on('1.34', 'al2@v20251101') }, { hop: '1.14.1' });
spares(AL2, 'the route ends at 1.5', { route: '1.2.0>1.5', damage: on('1.33', 'al2@latest') });
spares(AL2, 'Kubernetes 1.32', { route: '1.5.0>1.14', damage: on('1.32', 'al2@latest') });
spares(AL2, 'AL2023', { route: '1.5.0>1.14', damage: on('1.33', 'al2023@latest') });
spares(AL2, 'the way down', { route: '1.14.1>1.13', damage: on('1.33', 'al2@latest') });

const version = (name: string, fits: string[], defaultFor: string[] = []) => ({ version: name, fits, defaultFor });
const addon = (name: string, installed: string, ...available: object[]) => ({ name, version: installed, available });
const insight = (status: string, minor = '1.33') => ({ id: 'i', name: 'APIs', status, minor, culprits: ['a calls b'] });
const group = (minor: string, amiType = 'AL2023_x86_64_STANDARD') => ({ name: 'system', minor, amiType });

/** Kubernetes 1.32 throughout, with Karpenter on the node group `system`. */
function scene(facts: object = {}, damage: (cluster: World) => unknown = () => {}, to = '1.33') {
  const { cluster, now } = worldOf('1.14.1', '1.14');
  cluster.kubernetes = 'v1.32.4-eks-1';
  for (const node of cluster.nodes)
    Object.assign(node, { kubeletVersion: 'v1.32.1', nodeGroup: node.pool ? undefined : 'system' });
  damage(cluster);
  const eks = { clusterName: 'demo', problems: [], insights: [], addons: [], nodeGroups: [group('1.32')], ...facts };
  return { cluster, eks, to, now };
}

const summaryOf = (findings: World[]) =>
  findings.filter(({ code }) => code !== 'ControllerHostsStay').map(({ severity, code }) => `${severity} ${code}`);

describe('what stands before a minor', () => {
  const denied = { code: 'AWSAccessDenied', cause: 'eks:ListInsights was denied', remedy: 'Grant it' };
  test.each([
    ['nothing', {}, []],
    ['an insight in error', { insights: [insight('ERROR')] }, ['Risk EKSInsightFailing']],
    ['an unknown insight', { insights: [insight('UNKNOWN')] }, ['Warning EKSInsightWarning']],
    ['an insight about a later minor', { insights: [insight('ERROR', '1.34')] }, []],
    ['an add-on that fits', { addons: [addon('a', 'v1.0.0', version('v1.0.0', ['1.33']))] }, []],
    ['an old add-on', { addons: [addon('a', 'v1.0.0', version('v2.0.0', ['1.33']))] }, ['Warning AddonNeedsUpdate']],
    ['an add-on with no version', { addons: [addon('a', 'v1.0.0')] }, ['Risk AddonUnavailable']],
    ['an add-on that was not read', { addons: [{ name: 'a', version: 'v1.0.0' }] }, []],
    ['a group on AL2', { nodeGroups: [group('1.32', 'AL2_ARM_64')] }, ['Risk NodeGroupOnAL2']],
    ['a group behind', { nodeGroups: [group('1.31')] }, ['Warning NodeGroupBehind']],
    ['denied reads', { problems: [denied, denied], nodeGroups: undefined }, ['Warning EKSNotRead']],
    ['no such minor', { support: [{ minor: '1.32' }], addons: [addon('a', 'v1.0.0')] }, ['Risk KubernetesNotOffered']],
  ])('%s', (_title, facts, expected) => {
    const findings = kubernetesFindings(scene(facts));
    expect(summaryOf(findings)).toEqual(expected);
    expect(JSON.stringify(findings)).not.toContain('undefined');
  });

  test.each([
    ['v1.30.0', '1.33', 'Warning KubeletsBehind'],
    ['v1.29.0', '1.33', 'Risk KubeletSkew'],
    ['v1.30.0', '1.34', 'Risk KubeletSkew'],
    ['v1.33.0', '1.33', 'Risk KubeletSkew'],
  ])('a kubelet of %s, on the way to %s', (kubeletVersion, to, expected) => {
    const lagging = scene({}, ({ nodes }) => Object.assign(nodes.at(-1), { kubeletVersion }), to);
    expect(summaryOf(kubernetesFindings(lagging))).toEqual([expected]);
  });

  test('nothing, once the control plane is there', () => {
    expect(kubernetesFindings(scene({ insights: [insight('ERROR')] }, undefined, '1.32'))).toEqual([]);
  });

  test.each([
    [{}, 'node group system'],
    [{ nodeGroup: undefined, computeType: 'fargate' }, 'kubectl -n karpenter rollout restart deployment/karpenter'],
    [{ nodeGroup: undefined }, 'self-managed'],
  ])("Karpenter's own hosts, with %j", (marks, words) => {
    const marked = scene({}, ({ nodes }) => nodes.slice(0, 2).forEach((node: World) => Object.assign(node, marks)));
    expect(kubernetesFindings(marked).map(({ message, remedy }) => message + remedy)).toEqual([
      expect.stringContaining(words),
    ]);
  });

  test.each([
    ['1.2.8', '1.33', 'Upgrade it to 1.5.8 or later first'],
    ['1.14.1', '1.37', 'Use a newer karpenter-upgrade'],
  ])('Karpenter %s comes first on the way to %s', (running, to, remedy) => {
    const old = scene({ insights: [insight('ERROR')] }, ({ install }) => (install.version = running), to);
    expect(findingsAhead({ ...old, images: undefined })[0]).toMatchObject({
      code: 'KubernetesUnsupported',
      remedy: expect.stringContaining(remedy),
    });
  });
});

describe('the work that goes with the control plane', () => {
  test('an add-on goes first where a version fits both minors, and kube-proxy never leads', () => {
    const addons = [
      addon(
        'vpc-cni',
        'v1.15.1-eksbuild.1',
        version('v1.19.0-eksbuild.10', ['1.32', '1.33']),
        version('v1.19.0-eksbuild.9', ['1.32', '1.33']),
        version('v1.20.0-eksbuild.1', ['1.33'], ['1.33']),
      ),
      addon('coredns', 'v1.11.0', version('v1.12.0', ['1.33'], ['1.33']), version('v1.13.0', ['1.33'])),
      addon('kube-proxy', 'v1.32.0', version('v1.32.0', ['1.32', '1.33']), version('v1.33.0', ['1.32', '1.33'])),
      addon('fits', 'v1.0.0', version('v1.0.0', ['1.33']), version('v2.0.0', ['1.33'], ['1.33'])),
    ];
    expect(controlPlaneWork(scene({ addons, nodeGroups: [group('1.31', 'CUSTOM')] }))).toEqual({
      before: [
        'Give the node group system a launch template with an image for 1.32.',
        'Update the add-on vpc-cni from v1.15.1-eksbuild.1 to v1.19.0-eksbuild.10.',
      ],
      after: [
        'Give the node group system a launch template with an image for 1.33.',
        'Update the add-on coredns from v1.11.0 to v1.12.0.',
        'Update the add-on kube-proxy from v1.32.0 to v1.33.0.',
      ],
    });
  });

  test('without EKS, the nodes name their groups, and the add-ons are said to be unchecked', () => {
    const onFargate = scene({}, ({ nodes }) =>
      Object.assign(nodes[1], { nodeGroup: undefined, computeType: 'fargate' }),
    );
    expect(controlPlaneWork({ ...onFargate, eks: undefined })).toEqual({
      before: ['Check that each add-on fits 1.33: EKS could not be asked.'],
      after: ['Update the node group system to 1.33.', 'Restart the pods on 1 Fargate node (system-b).'],
    });
  });
});

test.each([
  ['2025-11-01', 'EXTENDED', undefined],
  ['2026-03-01', 'STANDARD', 'ends on 2026-03-23. After 2026-03-23'],
  ['2026-04-01', 'EXTENDED', 'ended on 2026-03-23. After 2027-03-23'],
])("EKS's support, on %s under %s", (day, supportType, words) => {
  const support = [{ minor: '1.32', standardEnds: '2026-03-23', extendedEnds: '2027-03-23' }];
  const findings = eksSupportFindings(scene({ version: '1.32', supportType, support }).eks, new Date(day));
  expect(findings.map(({ message }) => message)).toEqual(words ? [expect.stringContaining(words)] : []);
});
