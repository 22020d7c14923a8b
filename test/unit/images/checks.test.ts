import { describe, expect, test } from '@jest/globals';
import { Problem } from '../../../src/api/problem.ts';
import { Images } from '../../../src/clients/aws/images.ts';
import { imageFindings } from '../../../src/features/images/checks/change.ts';
import { pinFindings } from '../../../src/features/images/checks/pins.ts';
import { imagesToObserve, presentImageFindings } from '../../../src/features/images/checks/present.ts';
import { parametersOf, parseAlias } from '../../../src/karpenter/images/alias.ts';
import { observeImages, observeVpcCni } from '../../../src/observe/images.ts';
import { configOf, nodeOf } from '../../support/snapshot.ts';

const now = new Date('2026-09-15T00:00:00Z');
const [OLD, NEW, AL2] = ['al2023@v20250501', 'al2023@v20260801', 'al2@v20251101'];
const ARCH = 'kubernetes.io/arch';
const GPU = 'karpenter.k8s.aws/instance-gpu-count';

/** SSM and EC2 behind the real client, with their limits. Each parameter's value is its own name. */
function account({ lacks = /^$/, withdrawn = /^$/, fails = undefined } = {}) {
  const published = [
    [OLD, '1.32'],
    [AL2, '1.32'],
    ...['1.32', '1.33'].flatMap((minor) => [
      [NEW, minor],
      ['al2023@latest', minor],
    ]),
  ];
  const names = published.flatMap(([alias, minor]) => parametersOf(parseAlias(alias), minor).map(({ name }) => name));
  const exists = (name) => names.includes(name) && !lacks.test(name);
  const ssm = {
    async send({ input: { Names } }) {
      if (Names.length > 10) throw new Error('ValidationException');
      return { Parameters: Names.filter(exists).map((Name) => ({ Name, Value: Name })) };
    },
  };
  const imageOf = (ImageId) => {
    const [, year, month] = /-v(\d{4})(\d\d)/.exec(ImageId) ?? [0, '2026', '08'];
    const DeprecationTime = withdrawn.test(ImageId) ? '2026-09-01T00:00:00.000Z' : '2028-01-01T00:00:00.000Z';
    return {
      ImageId,
      Name: `node-v${year}${month}01`,
      CreationDate: `${year}-${month}-01T00:00:00.000Z`,
      DeprecationTime,
    };
  };
  const ec2 = {
    async send({ input: { Filters, NextToken = '0' } }) {
      const [all, from] = [Filters[0].Values.filter(exists), Number(NextToken)];
      return {
        Images: all.slice(from, from + 3).map(imageOf),
        NextToken: from + 3 < all.length ? `${from + 3}` : undefined,
      };
    },
  };
  const call = (_action, _object, send) => (fails ? Promise.reject(fails) : send({}));
  return {
    in: async () => ({ images: async () => new Images({ ssm, ec2 }, call) }),
    defaultRegion: async () => undefined,
  };
}
const failure = (transient) =>
  new Problem({ code: 'X', object: 'x', cause: 'ssm:GetParameters was denied', remedy: 'x', transient });

function clusterOf({ alias = OLD, spec = {}, nodes = [{}], requirements = [], version = '1.14.1' } = {}) {
  const amis = parametersOf(parseAlias(alias), '1.32').map(({ name, architecture, variant }) => ({
    id: name,
    requirements: [
      { key: ARCH, operator: 'In', values: [architecture] },
      { key: GPU, operator: variant === 'nvidia' ? 'Exists' : 'DoesNotExist' },
    ],
  }));
  const metadata = { name: 'default' };
  return {
    install: { version },
    classes: [
      configOf({ kind: 'EC2NodeClass', metadata, spec: { amiSelectorTerms: [{ alias }], ...spec }, status: { amis } }),
    ],
    pools: [
      configOf({ kind: 'NodePool', metadata, spec: { template: { spec: { nodeClassRef: metadata, requirements } } } }),
    ],
    nodes: nodes.map((labels, index) =>
      nodeOf(`n${index}`, { 'karpenter.sh/nodepool': 'default', [ARCH]: 'amd64', ...labels }),
    ),
    claims: [{ pool: 'default', imageId: amis[0].id }],
  };
}

const linesOf = (findings) =>
  findings.map(({ severity, code, message, remedy }) => `${severity} ${code}: ${message} ${remedy}`);
const saying = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

describe('a planned change', () => {
  async function findings({ to = NEW, name = 'default', minor = '1.32', aws = {}, vpcCni = undefined, ...scene }) {
    const cluster = clusterOf(scene);
    const images = await observeImages(account(aws), 'us-west-2', [{ alias: to, minor }], []);
    const nodeClass = cluster.classes.find(({ metadata }) => metadata.name === name);
    const found = imageFindings({ class: nodeClass, name, alias: to, minor, hop: 'h', cluster, images, vpcCni, now });
    expect(found.filter(({ hop, code }) => hop !== 'h' && code !== 'ImagesNotChecked')).toEqual([]);
    return linesOf(found);
  }
  const only = (key, ...values) => [{ key, operator: 'In', values }];
  const armGpu = [{ [ARCH]: 'arm64', [GPU]: '1' }];

  test.each([
    ['a newer pin', {}, []],
    ['no such class', { name: 'gpu' }, [/^Blocker ClassNotFound.*1 class \(default\)/]],
    [
      'no such pin',
      { to: 'al2023@v20260802' },
      [/^Blocker ImageNotFound.*not published for Kubernetes 1.32.*newest.*v20260801/],
    ],
    [
      'no image for a node',
      { nodes: [{}, { [GPU]: '1' }], aws: { lacks: /x86_64.nvidia/ } },
      [/^Blocker ImageNotFound.*amd64 with a GPU, as on 1 node \(n1\)/],
    ],
    [
      'no image for what a pool allows',
      { aws: { lacks: /arm64/ } },
      [/^Warning ImageVariantLost.*arm64 or arm64 with a GPU/],
    ],
    ['an architecture that the pool forbids', { aws: { lacks: /arm64/ }, requirements: only(ARCH, 'amd64') }, []],
    [
      'GPUs that the pool forbids',
      { aws: { lacks: /nvidia/ }, requirements: only('karpenter.k8s.aws/instance-category', 'm') },
      [],
    ],
    [
      'an image that this Karpenter does not read',
      { nodes: armGpu, version: '1.3.0' },
      [/^Blocker ImageNotFound.*arm64 with a GPU/],
    ],
    ['the same for a later Karpenter', { nodes: armGpu, version: '1.4.0' }, []],
    ['a withdrawn image', { aws: { withdrawn: /arm64-standard/ } }, [/^Risk ImageWithdrawn.*on 2026-09-01/]],
    ['@latest', { to: 'al2023@latest' }, [/^Warning ImageNotPinned.*such as al2023@v20260801/]],
    [
      'a denied read',
      { to: 'al2023@v20260802', aws: { fails: failure(false) } },
      [/^Warning ImagesNotChecked.*was denied/],
    ],
    ['AL2 to AL2023', { alias: AL2, vpcCni: '1.16.2' }, [/^Warning CgroupV2/]],
    ['an old CNI', { alias: AL2, vpcCni: '1.15.1' }, [/CgroupV2/, /^Warning VPCCNITooOld.*1.15.1/]],
    [
      'user data that will not work',
      { alias: AL2, spec: { userData: '#!/bin/bash\nTOKEN=hunter2 amazon-linux-extras install x' } },
      [/^Blocker ClassUntranslatable(?!.*hunter2).*spec.userData, line 2: amazon-linux-extras/, /CgroupV2/],
    ],
    [
      'user data that is partly translated',
      { alias: AL2, spec: { userData: '#!/bin/bash\nsysctl -w a=1\n/etc/eks/bootstrap.sh demo' } },
      [/^Warning ClassTranslated.*line 3/, /^Warning UserDataUnchecked.*line 2/, /CgroupV2/],
    ],
  ])('%s', async (_, given, expected) => expect(await findings(given)).toEqual(saying(...expected)));
});

async function observed(scene, aws, minor) {
  const cluster = clusterOf(scene);
  const { wanted, imageIds } = imagesToObserve(cluster, [minor]);
  return {
    cluster,
    minor,
    now,
    images: await observeImages(account(aws), 'us-west-2', [...wanted, { alias: NEW, minor }], imageIds),
  };
}
const byId = { alias: NEW, spec: { amiSelectorTerms: [{ id: 'ami-gone' }] } };

describe('a coming minor', () => {
  test.each([
    ['a pin that it has', { alias: NEW }, {}, undefined, []],
    ['a pin that it lacks', {}, {}, undefined, [/^Blocker ImageNotFound.*1.33.*newest.*v20260801/]],
    ['a pin that is replaced first', {}, {}, { default: NEW }, []],
    [
      'al2, though AWS cannot be asked',
      { alias: AL2 },
      { fails: failure(false) },
      undefined,
      [/^Blocker .*al2/, /ImagesNotChecked/],
    ],
    ['an id', byId, {}, undefined, [/^Warning ImagesWillNotMove/]],
  ])('%s', async (_, scene, aws, aliases, expected) => {
    expect(linesOf(pinFindings({ ...(await observed(scene, aws, '1.33')), aliases }))).toEqual(saying(...expected));
  });
});

describe('the present images', () => {
  test.each([
    ['recent', { alias: NEW }, {}, []],
    ['old', {}, {}, [/^Warning ImageOld.*built on 2025-05-01.*newest.*v20260801/]],
    ['old, and AL2', { alias: AL2 }, {}, [/^Warning ImageOld.*AL2 gets no more images/]],
    ['withdrawn', { alias: NEW }, { withdrawn: /v20260801/ }, [/^Warning ImageDeprecated.*2026-09-01/]],
    ['missing', { alias: NEW }, { lacks: /v20260801/ }, [/^Blocker ImageNotFound/]],
    ['deregistered', byId, {}, [/^Blocker ImageNotFound.*ami-gone/]],
    ['not readable', byId, { fails: failure(false) }, [/^Warning ImagesNotChecked/]],
  ])('%s', async (_, scene, aws, expected) => {
    expect(linesOf(presentImageFindings(await observed(scene, aws, '1.32')))).toEqual(saying(...expected));
  });
});

describe('reads', () => {
  const wanted = [{ alias: NEW, minor: '1.32' }];

  test('a temporary fault is thrown, so that no check is skipped for it', async () => {
    await expect(observeImages(account({ fails: failure(true) }), 'us-west-2', wanted, [])).rejects.toThrow(Problem);
  });

  test('an unknown region is told', async () => {
    expect((await observeImages(account(), undefined, wanted, [])).denied).toContain('region');
  });

  test.each([
    ['registry.example:5000/amazon-k8s-cni:v1.19.2-eksbuild.1', '1.19.2'],
    ['registry.example/amazon-k8s-cni:v1.15.1@sha256:abc', '1.15.1'],
    ['10.1.2.3:5000/amazon-k8s-cni@sha256:abc', undefined],
  ])('the VPC CNI of %s is %s', async (image, version) => {
    const containers = [
      { name: 'agent', image: 'agent:v9.9.9' },
      { name: 'aws-node', image },
    ];
    const kube = { get: async (_ref, schema) => schema.parse({ spec: { template: { spec: { containers } } } }) };
    expect(await observeVpcCni(kube)).toBe(version);
  });
});
