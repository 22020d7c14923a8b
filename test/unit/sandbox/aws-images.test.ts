// The sandbox's node images and EKS reads, as a client of AWS sees them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EKS, paginateListAddons } from '@aws-sdk/client-eks';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { createAws } from '../../../src/clients/aws/index.ts';
import { operatorPolicy } from '../../../src/karpenter/iam/operator-policy.ts';
import { observeImages } from '../../../src/observe/images.ts';
import { startAws } from '../../sandbox/aws/index.ts';
import { awsControl } from '../../support/aws.ts';

const dir = mkdtempSync(join(tmpdir(), 'sandbox-images-'));
const region = 'us-west-2';
const clusterName = 'demo';
let aws, control, eks;

beforeAll(async () => {
  aws = await startAws({ dir, partition: 'aws', region, clusterName, kubernetesVersion: '1.32' });
  control = awsControl(aws.endpoint);
  const credentials = { accessKeyId: aws.env.AWS_ACCESS_KEY_ID, secretAccessKey: 'sandbox' };
  eks = new EKS({ endpoint: aws.endpoint, region, credentials, maxAttempts: 1 });
});
afterEach(() => control.clearFaults());
afterAll(async () => {
  await aws.stop();
  rmSync(dir, { recursive: true });
});

async function send(service, headers, body) {
  const authorization = `AWS4-HMAC-SHA256 Credential=ANY/20250101/${region}/${service}/aws4_request`;
  return (await fetch(aws.endpoint, { method: 'POST', headers: { authorization, ...headers }, body })).text();
}
const ssm = async (action, input) =>
  JSON.parse(await send('ssm', { 'x-amz-target': `AmazonSSM.${action}` }, JSON.stringify(input)));
const describeImages = (params) =>
  send('ec2', {}, String(new URLSearchParams({ Action: 'DescribeImages', ...params })));
const filter = (name, value) => ({ 'Filter.1.Name': name, 'Filter.1.Value.1': value });
const fieldsIn = (xml, name) => [...xml.matchAll(new RegExp(`<${name}>([^<]*)`, 'g'))].map(([, value]) => value);
const allowOnly = (Action, Resource) =>
  control.setFaults({ operatorPolicy: [{ Statement: { Effect: 'Allow', Action, Resource } }] });

const folder = (minor, build = 'x86_64/standard') =>
  `/aws/service/eks/optimized-ami/${minor}/amazon-linux-2023/${build}`;
const al2023 = (minor, release, build = 'x86_64/standard') =>
  `${folder(minor, build)}/${release ? `amazon-eks-node-al2023-${build.replace('/', '-')}-${minor}-${release}` : 'recommended'}/image_id`;
const al2 = (minor, release) =>
  `/aws/service/eks/optimized-ami/${minor}/amazon-linux-2/amazon-eks-node-${minor}-${release}/image_id`;
const idAt = async (Name) => (await ssm('GetParameter', { Name })).Parameter?.Value;

describe("the operator's own reads", () => {
  const original = process.env;
  beforeAll(() => void (process.env = { ...original, ...aws.env }));
  afterAll(() => void (process.env = original));

  const aliases = ['al2023@v20250501', 'al2@v20251101', 'bottlerocket@v1.40.0'];
  const wanted = aliases.flatMap((alias) => ['1.32', '1.33'].map((minor) => ({ alias, minor })));
  const place = { partition: 'aws', region, account: '111122223333' };
  const policy = operatorPolicy({ place, clusterName, role: 'r', stackName: 's', rulePrefix: '' }, 'ReadOnly');
  async function observeUnder(Statement) {
    await control.setFaults({ operatorPolicy: [{ Statement }] });
    return observeImages(createAws(), region, wanted, []);
  }

  test('find each pin for the minors that have it, under the policy that iam-policy prints', async () => {
    const { aliases: found, denied } = await observeUnder(policy);
    expect(denied).toBeUndefined();
    expect(found.map(({ images }) => images.length)).toEqual([5, 0, 4, 0, 5, 5]);
    expect(found.map(({ newest }) => newest?.replace(/@v[\d.]+$/, ''))).toEqual([
      'al2023',
      'al2023',
      'al2',
      undefined,
      'bottlerocket',
      'bottlerocket',
    ]);
    expect(found[0].images[0]).toMatchObject({
      createdAt: expect.stringMatching(/^2025-05/),
      deprecatedAt: expect.stringMatching(/^2027-05/),
    });
  });

  test.each(['ssm:GetParameters', 'ec2:DescribeImages'])('say so when %s is denied', async (action) => {
    const { denied } = await observeUnder(policy.filter(({ Action }) => !Action.includes(action)));
    expect(denied).toContain(`${action} was denied`);
  });
});

describe('SSM', () => {
  test('has another image for each family, pin, minor, architecture and variant', async () => {
    const Names = [
      al2023('1.32', 'v20251101'),
      al2('1.32', 'v20251101'),
      al2023('1.32', 'v20251201'),
      al2023('1.33', 'v20251101'),
      al2023('1.32', 'v20251101', 'arm64/standard'),
      al2023('1.32', 'v20251101', 'x86_64/nvidia'),
      '/aws/service/bottlerocket/aws-k8s-1.32/x86_64/1.40.0/image_id',
    ];
    const { Parameters } = await ssm('GetParameters', { Names });
    expect(new Set(Parameters.map(({ Value }) => Value)).size).toBe(Names.length);
  });

  test.each([
    ['AL2 on 1.33', al2('1.33', 'v20251101')],
    ['AL2 after its end', al2('1.32', 'v20251201')],
    ['a pin from before the minor', al2023('1.33', 'v20250501')],
  ])('lacks %s', async (_, Name) => {
    expect(await ssm('GetParameter', { Name })).toMatchObject({ __type: 'ParameterNotFound' });
    expect(await ssm('GetParameters', { Names: [Name] })).toEqual({ Parameters: [], InvalidParameters: [Name] });
  });

  test('lists a path ten at a time, and below its first level only when asked to', async () => {
    const list = async (Recursive) => {
      const names = [];
      let NextToken;
      do {
        const page = await ssm('GetParametersByPath', { Path: folder('1.33'), Recursive, NextToken });
        expect(page.Parameters.length).toBeLessThanOrEqual(10);
        names.push(...page.Parameters.map(({ Name }) => Name));
        ({ NextToken } = page);
      } while (NextToken);
      return names;
    };
    const [shallow, deep] = [await list(false), await list(true)];
    expect(shallow).toContain(`${folder('1.33')}/recommended`);
    expect(deep).toContain(al2023('1.33', 'v20250601'));
    expect(new Set(deep).size).toBe(5 * shallow.length);
  });

  test.each([
    ['GetParametersByPath', { Path: '/aws/service/eks', MaxResults: 11 }],
    ['GetParameters', { Names: [...'abcdefghijk'] }],
  ])('refuses %s past its limit', async (action, input) => {
    expect(await ssm(action, input)).toMatchObject({ __type: 'ValidationException' });
  });

  test('judges each call by its action, and by an ARN that has no account', async () => {
    await allowOnly('ssm:GetParameter', `arn:aws:ssm:${region}::parameter/aws/service/eks/*`);
    expect(await idAt(al2023('1.32'))).toMatch(/^ami-/);
    const denied = { __type: 'AccessDeniedException' };
    expect(await ssm('GetParametersByPath', { Path: folder('1.32') })).toMatchObject(denied);
    expect(await ssm('GetParameter', { Name: '/aws/service/bottlerocket/x' })).toMatchObject(denied);
    expect(await describeImages({})).toContain('<Code>UnauthorizedOperation<');
  });
});

describe('EC2', () => {
  test('describes the image that a parameter names', async () => {
    const xml = await describeImages({ 'ImageId.1': await idAt(al2023('1.32', 'v20250201', 'arm64/standard')) });
    expect(['name', 'architecture', 'creationDate', 'deprecationTime'].flatMap((name) => fieldsIn(xml, name))).toEqual([
      'amazon-eks-node-al2023-arm64-standard-1.32-v20250201',
      'arm64',
      '2025-02-01T00:00:00.000Z',
      '2027-02-01T00:00:00.000Z',
    ]);
  });

  test('finds names by wildcard, a page at a time', async () => {
    const search = { ...filter('name', 'amazon-eks-node-1.32-*'), IncludeDeprecated: 'true', MaxResults: '6' };
    const first = await describeImages(search);
    const second = await describeImages({ ...search, NextToken: fieldsIn(first, 'nextToken')[0] });
    expect([first, second].map((page) => fieldsIn(page, 'name').length)).toEqual([6, 4]);
    expect(second).not.toContain('nextToken');
  });

  test('a withdrawn image keeps its pin, is no longer the latest, and hides from a filter', async () => {
    const before = await idAt(al2023('1.34'));
    await control.releaseImage('v20990101', { kubernetes: '1.34' });
    const id = await idAt(al2023('1.34'));
    expect(id).not.toBe(before);
    expect(await idAt(al2023('1.35', 'v20990101'))).toBeUndefined();

    await control.withdrawImage('al2023@v20990101');
    expect([await idAt(al2023('1.34')), await idAt(al2023('1.34', 'v20990101'))]).toEqual([before, id]);
    const found = async (params) => fieldsIn(await describeImages(params), 'imageId');
    expect(await found(filter('image-id', id))).toEqual([]);
    expect(await found({ ...filter('image-id', id), IncludeDeprecated: 'true' })).toEqual([id]);
    expect(await found({ 'ImageId.1': id })).toEqual([id]);
  });

  test('one variant can be removed, from SSM and EC2 alike', async () => {
    const name = al2023('1.34', 'v20260101', 'x86_64/nvidia');
    const id = await idAt(name);
    await control.removeImage({ release: 'v20260101', kubernetes: '1.34', variant: 'nvidia' });
    expect(await idAt(name)).toBeUndefined();
    expect(await idAt(al2023('1.34', 'v20260101'))).toMatch(/^ami-/);
    expect(await describeImages({ 'ImageId.1': id })).toContain('<Code>InvalidAMIID.NotFound<');
    await expect(control.removeImage('al2023@v1')).rejects.toThrow('No image matches');
  });
});

describe('EKS', () => {
  test('has the default add-ons, and knows which versions serve another minor', async () => {
    await control.setFaults({ pageSize: 2 });
    const pages = [];
    for await (const { addons } of paginateListAddons({ client: eks }, { clusterName })) pages.push(addons);
    expect(pages).toEqual([['vpc-cni', 'coredns'], ['kube-proxy']]);
    const addonName = 'kube-proxy';
    expect((await eks.describeAddon({ clusterName, addonName })).addon.addonVersion).toBe('v1.32.0-eksbuild.1');
    const { addons } = await eks.describeAddonVersions({ addonName, kubernetesVersion: '1.33' });
    expect(addons[0].addonVersions.slice(0, 2)).toMatchObject([
      { addonVersion: 'v1.33.0-eksbuild.1', compatibilities: [{ clusterVersion: '1.33', defaultVersion: true }] },
      { addonVersion: 'v1.32.0-eksbuild.1', compatibilities: [{ clusterVersion: '1.33', defaultVersion: false }] },
    ]);
  });

  test('filters insights, and gives their details only one by one', async () => {
    const insight = (id, status) => ({ id, name: id, kubernetesVersion: '1.33', insightStatus: { status } });
    await control.setEks({ insights: [insight('a', 'PASSING'), { ...insight('b', 'ERROR'), recommendation: 'Act.' }] });
    const { insights } = await eks.listInsights({ clusterName, filter: { statuses: ['ERROR'] } });
    expect(insights).toMatchObject([{ id: 'b', category: 'UPGRADE_READINESS' }]);
    expect((await eks.describeInsight({ clusterName, id: 'b' })).insight.recommendation).toBe('Act.');
  });

  test('describes the cluster, its hosts and the support of its minor', async () => {
    await control.setEks({ supportType: 'STANDARD', fargateProfiles: [{ fargateProfileName: 'karpenter' }] });
    expect((await eks.describeCluster({ name: clusterName })).cluster).toMatchObject({
      version: '1.32',
      upgradePolicy: { supportType: 'STANDARD' },
    });
    expect((await eks.listFargateProfiles({ clusterName })).fargateProfileNames).toEqual(['karpenter']);
    const [nodegroupName] = (await eks.listNodegroups({ clusterName })).nodegroups;
    expect((await eks.describeNodegroup({ clusterName, nodegroupName })).nodegroup.version).toBe('1.32');
    expect((await eks.describeClusterVersions({ clusterVersions: ['1.31'] })).clusterVersions).toMatchObject([
      { versionStatus: 'UNSUPPORTED', endOfExtendedSupportDate: new Date('2026-11-26') },
    ]);
  });

  test("a right on the cluster's ARN does not reach its node groups, or the lists of versions", async () => {
    await allowOnly('eks:*', `arn:aws:eks:${region}:123456789012:cluster/demo`);
    expect((await eks.listNodegroups({ clusterName })).nodegroups).toEqual(['system']);
    const denied = { name: 'AccessDeniedException' };
    await expect(eks.describeNodegroup({ clusterName, nodegroupName: 'system' })).rejects.toMatchObject(denied);
    await expect(eks.describeClusterVersions({})).rejects.toMatchObject(denied);
  });
});
