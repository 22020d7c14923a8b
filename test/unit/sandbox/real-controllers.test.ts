// What a real controller is given. The controllers themselves run only in test/real.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request as plainRequest } from 'node:http';
import { request as tlsRequest } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import type { Gateway } from '../../sandbox/aws/gateway/index.ts';
import { registrationIn } from '../../sandbox/aws/gateway/user-data.ts';
import { type SandboxAws, startAws, templateFor } from '../../sandbox/aws/index.ts';
import { isRealHash } from '../../sandbox/karpenter/controllers/stamps.ts';
import { controllersIn } from '../../sandbox/real/folder.ts';
import { controllerEnvironment } from '../../sandbox/real/environment.ts';

const dir = mkdtempSync(join(tmpdir(), 'real-'));
afterAll(() => rmSync(dir, { recursive: true }));

describe('the gateway', () => {
  let aws: SandboxAws;
  let gateway: Gateway;
  let roleArn: string;

  beforeAll(async () => {
    aws = await startAws({
      dir,
      partition: 'aws',
      region: 'us-west-2',
      clusterName: 'demo',
      kubernetesVersion: '1.29',
    });
    const account = { namespace: 'karpenter', serviceAccount: 'karpenter', identity: 'irsa', stack: false } as const;
    ({ roleArn } = await aws.gettingStarted({ template: templateFor('0.36.2').text, ...account }));
    gateway = await aws.openGateway();
  });
  afterAll(async () => {
    gateway.close();
    await aws.stop();
  });

  /** As the old SDK calls: through the proxy, to the service's real name. The only socket is the gateway's. */
  async function ec2(params: Record<string, string>): Promise<string> {
    const host = 'ec2.us-west-2.amazonaws.com';
    const [, socket] = await once(
      plainRequest(gateway.url, { method: 'CONNECT', path: `${host}:443` }).end(),
      'connect',
    );
    const authorization = `AWS4-HMAC-SHA256 Credential=${gateway.keyFor(roleArn)}/20250101/us-west-2/ec2/aws4_request`;
    const createConnection = () => connect({ socket, servername: host, ca: gateway.certificate });
    const call = tlsRequest({ method: 'POST', headers: { host, authorization }, createConnection });
    const [response] = await once(call.end(new URLSearchParams(params).toString()), 'response');
    return text(response);
  }

  const tagged = (tags: Record<string, string>) =>
    Object.fromEntries(
      Object.entries(tags).flatMap(([key, value], index) => [
        [`TagSpecification.1.Tag.${index + 1}.Key`, key],
        [`TagSpecification.1.Tag.${index + 1}.Value`, value],
      ]),
    );
  const owned = { 'kubernetes.io/cluster/demo': 'owned' };
  const tags = tagged({ ...owned, 'karpenter.sh/nodepool': 'default' });

  test("judges a call by the role's policy", async () => {
    expect(await ec2({ Action: 'CreateFleet', DryRun: 'true', ...tags })).toContain('<Code>DryRunOperation<');
    expect(await ec2({ Action: 'CreateFleet', DryRun: 'true' })).toContain('<Code>UnauthorizedOperation<');
    // The policy grants this from 1.12.
    expect(await ec2({ Action: 'DescribeInstanceStatus' })).toContain('<Code>UnauthorizedOperation<');
  });

  test('turns a fleet into instances of the cheapest type, which register as their user data says', async () => {
    const profile = { name: 'nodes', role: 'KarpenterNodeRole-demo' };
    await aws.cloud.ensureInstanceProfile(roleArn, {
      ...profile,
      tags: { ...owned, 'karpenter.k8s.aws/ec2nodeclass': 'c' },
    });
    await ec2({
      Action: 'CreateLaunchTemplate',
      LaunchTemplateName: 'one',
      'LaunchTemplateData.ImageId': 'ami-1',
      'LaunchTemplateData.IamInstanceProfile.Name': 'nodes',
      'LaunchTemplateData.UserData': btoa('--node-labels="team=a"'),
      ...tags,
    });
    const subnet = /<subnetId>([^<]+)/.exec(await ec2({ Action: 'DescribeSubnets' }))![1]!;
    await ec2({
      Action: 'CreateFleet',
      'LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName': 'one',
      'LaunchTemplateConfigs.1.Overrides.1.InstanceType': 'm5.2xlarge',
      'LaunchTemplateConfigs.1.Overrides.1.SubnetId': subnet,
      'LaunchTemplateConfigs.1.Overrides.2.InstanceType': 'm5.xlarge',
      'LaunchTemplateConfigs.1.Overrides.2.SubnetId': subnet,
      'TargetCapacitySpecification.TotalTargetCapacity': '2',
      ...tags,
    });
    const instance = {
      instanceType: 'm5.xlarge',
      zone: 'us-west-2a',
      imageId: 'ami-1',
      node: { labels: { team: 'a' } },
    };
    expect(aws.cloud.instances()).toMatchObject([instance, instance]);

    const listedBy = async (key: string) =>
      (await ec2({ Action: 'DescribeInstances', 'Filter.1.Name': 'tag-key', 'Filter.1.Value.1': key })).match(
        /<instanceId>/g,
      );
    expect(await listedBy('karpenter.sh/nodepool')).toHaveLength(2);
    expect(await listedBy('eks:eks-cluster-name')).toBeNull();
  });

  test("is where every way to AWS leads, whatever the pod's environment says", () => {
    const env = { CLUSTER_NAME: 'demo', no_proxy: '*', AWS_ENDPOINT_URL_EC2: 'http://127.0.0.1:1', AWS_PROFILE: 'own' };
    const api = { url: 'https://127.0.0.1:2', ca: '', token: '' };
    const given = controllerEnvironment({ env, api, roleArn: undefined, cloud: aws.cloud }, gateway);
    const { url } = gateway;
    expect(given).toMatchObject({ HTTPS_PROXY: url, AWS_ENDPOINT_URL: url, AWS_EC2_METADATA_DISABLED: 'true' });
    expect(Object.keys(env).filter((name) => name in given)).toEqual(['CLUSTER_NAME']);
    expect(given.AWS_ACCESS_KEY_ID).toBeUndefined();
  });
});

test.each([
  [
    'AL2',
    `--kubelet-extra-args '--node-labels="a=b,c=d" --register-with-taints="t=v:NoSchedule,u=:NoExecute" --max-pods=42'`,
  ],
  [
    'AL2023',
    `apiVersion: node.eks.aws/v1alpha1
spec:
  kubelet:
    config:
      maxPods: 42
      registerWithTaints: [{key: t, value: v, effect: NoSchedule}, {key: u, effect: NoExecute}]
    flags:
    - --node-labels="a=b,c=d"

--//--`,
  ],
])('reads what a node registers with from the user data of %s', (_, userData) => {
  expect(registrationIn(userData)).toEqual({
    labels: { a: 'b', c: 'd' },
    taints: [
      { key: 't', value: 'v', effect: 'NoSchedule' },
      { key: 'u', effect: 'NoExecute' },
    ],
    maxPods: 42,
  });
});

test("the stand-in tells a real controller's hash from its own, and from one that a test made up", () => {
  expect(['6821555240594823858', '06821555240594823858', 'stale', '1'].map(isRealHash)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

test('a folder of controllers that cannot be used is refused, with the remedy', () => {
  const folder = join(dir, 'controllers');
  expect(() => controllersIn(folder)).toThrow('holds no <version>/karpenter');
  mkdirSync(join(folder, '1.0.14'), { recursive: true });
  writeFileSync(join(folder, '1.0.14', 'karpenter'), '');
  expect(() => controllersIn(folder)).toThrow('Run chmod +x');
});
