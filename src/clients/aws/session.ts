import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { EKSClient } from '@aws-sdk/client-eks';
import { IAMClient } from '@aws-sdk/client-iam';
import { SQSClient } from '@aws-sdk/client-sqs';
import { STSClient } from '@aws-sdk/client-sts';
import { callWith } from './caller.ts';
import { ChangeSets } from './change-sets.ts';
import { IamPolicies } from './iam-policies.ts';
import { IamRoles } from './iam-roles.ts';
import { Identities } from './identities.ts';
import { Queues } from './queues.ts';
import { Stacks } from './stacks.ts';
import { createTransport } from './transport.ts';

/** AWS in one region. Its calls end when the signal that it was opened with aborts. */
export interface AwsSession {
  identities: Identities;
  roles: IamRoles;
  policies: IamPolicies;
  stacks: Stacks;
  changeSets: ChangeSets;
  queues: Queues;
}

export type OpenSession = (signal: AbortSignal | undefined) => AwsSession;

/** The SDK backs off with jitter between these. A fault that outlasts them is left to the caller's requeue. */
const MAX_ATTEMPTS = 4;

export async function connect(region: string): Promise<OpenSession> {
  const shared = { region, maxAttempts: MAX_ATTEMPTS, requestHandler: await createTransport() };
  const sts = new STSClient(shared);
  const config = { ...shared, credentials: sts.config.credentials };
  const [iam, cloudFormation, eks] = [new IAMClient(config), new CloudFormationClient(config), new EKSClient(config)];
  const sqs = new SQSClient(config);
  return (signal) => {
    const call = callWith(signal);
    return {
      identities: new Identities({ sts, eks }, call),
      roles: new IamRoles(iam, call),
      policies: new IamPolicies(iam, call),
      stacks: new Stacks(cloudFormation, call),
      changeSets: new ChangeSets(cloudFormation, call),
      queues: new Queues(sqs, call),
    };
  };
}

export function configuredRegion(): Promise<string | undefined> {
  return new STSClient().config.region().catch(() => undefined);
}
