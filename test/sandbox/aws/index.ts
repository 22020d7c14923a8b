// The sandbox's AWS account, on loopback: moto behind a front that supplies what moto lacks.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { devNull } from 'node:os';
import type { Cloud } from '../contracts.ts';
import { ACCOUNT_ID } from './account.ts';
import { CallLog } from './call-log.ts';
import { Callers, OPERATOR_KEY } from './callers.ts';
import { createCloud } from './cloud.ts';
import { CloudFormation } from './cloudformation/api.ts';
import { createControl } from './control.ts';
import { type ClusterSetup, Eks } from './eks/index.ts';
import { noFaults } from './faults.ts';
import { createFront } from './front.ts';
import type { Gateway } from './gateway/index.ts';
import { type GettingStarted, gettingStarted } from './getting-started.ts';
import { Iam } from './iam.ts';
import { ImageCatalogue } from './images/catalogue.ts';
import { startMoto } from './moto.ts';

export { templateFor } from './templates.ts';

export interface AwsOptions extends ClusterSetup {
  /** Holds moto's log. */
  dir: string;
  partition: string;
  region: string;
  clusterName: string;
}

export interface SandboxAws {
  endpoint: string;
  cloud: Cloud;
  eks: Eks;
  /** Points an AWS client at this account, as the operator. */
  env: Record<string, string>;
  gettingStarted(setup: GettingStarted): Promise<{ roleArn: string }>;
  /** An endpoint for real Karpenter controllers. */
  openGateway(): Promise<Gateway>;
  stop(): Promise<void>;
}

export async function startAws({ dir, partition, region, clusterName, ...cluster }: AwsOptions): Promise<SandboxAws> {
  const account = { partition, region, clusterName, id: ACCOUNT_ID };
  const moto = await startMoto(dir, account);
  const faults = noFaults();
  const log = new CallLog();
  const iam = new Iam({ moto, account, faults, log });
  const callers = new Callers({ account, faults, iam });
  const changes = new EventTarget();
  const minor = /\d+\.\d+/.exec(cluster.kubernetesVersion)?.[0] ?? '';
  const images = new ImageCatalogue(minor, () => changes.dispatchEvent(new Event('change')));
  const world = { account, faults, log, iam, callers, images, changes, queueUrls: new Set<string>() };
  const eks = new Eks(world, { ...cluster, kubernetesVersion: minor });
  const cloudFormation = new CloudFormation(world);
  const cloud = createCloud({ ...world, moto }, eks);
  const services = { world, moto, eks, cloudFormation, control: createControl({ world, cloudFormation, cloud, eks }) };
  const front = createFront(services);
  await once(front.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(front.address() as AddressInfo).port}`;

  return {
    endpoint,
    cloud,
    eks,
    env: {
      AWS_ENDPOINT_URL: endpoint,
      AWS_REGION: region,
      AWS_DEFAULT_REGION: region,
      AWS_ACCESS_KEY_ID: OPERATOR_KEY,
      AWS_SECRET_ACCESS_KEY: 'sandbox',
      AWS_EC2_METADATA_DISABLED: 'true',
      // A developer's own profile must not redirect a client.
      AWS_CONFIG_FILE: devNull,
      AWS_SHARED_CREDENTIALS_FILE: devNull,
    },
    gettingStarted: (setup) => gettingStarted({ world, cloudFormation, eks }, setup),
    openGateway: async () => (await import('./gateway/index.ts')).openGateway(services, cloud),
    async stop() {
      faults.updatesStall = false;
      front.close();
      front.closeAllConnections();
      await moto.stop();
    },
  };
}
