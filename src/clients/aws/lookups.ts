import {
  DescribePodIdentityAssociationCommand,
  ListPodIdentityAssociationsCommand,
  type EKSClient,
} from '@aws-sdk/client-eks';
import { ListQueuesCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { GetCallerIdentityCommand, type STSClient } from '@aws-sdk/client-sts';
import { allPages, Service } from './caller.ts';

/** Who the operator is to AWS, and who a pod is. */
export class Identities extends Service<{ sts: STSClient; eks: EKSClient }> {
  async callerArn(): Promise<string> {
    const command = new GetCallerIdentityCommand();
    return (await this.call('sts:GetCallerIdentity', 'AWS', (o) => this.client.sts.send(command, o))).Arn ?? '';
  }

  /** The ARN of the role that Pod Identity gives to a service account's pods. */
  async podRole(account: Record<'clusterName' | 'namespace' | 'serviceAccount', string>): Promise<string | undefined> {
    const { clusterName, namespace, serviceAccount } = account;
    const object = `EKS cluster ${clusterName}`;
    const [summary] = await allPages(async (nextToken) => {
      const command = new ListPodIdentityAssociationsCommand({ clusterName, namespace, serviceAccount, nextToken });
      const page = await this.call('eks:ListPodIdentityAssociations', object, (o) => this.client.eks.send(command, o));
      return [page.associations, page.nextToken];
    });
    if (!summary) return undefined;
    const command = new DescribePodIdentityAssociationCommand({ clusterName, associationId: summary.associationId });
    const { association } = await this.call('eks:DescribePodIdentityAssociation', object, (o) =>
      this.client.eks.send(command, o),
    );
    return association?.targetRoleArn || association?.roleArn;
  }
}

/** A private VPC may have no way to SQS, and the answer is not worth the SDK's every retry. */
const TIMEOUT_MS = 10_000;

export class Queues extends Service<SQSClient> {
  /** It lists, because GetQueueUrl may call a queue missing that the caller only has no right to. */
  async exists(name: string): Promise<boolean> {
    const deadline = AbortSignal.timeout(TIMEOUT_MS);
    const urls = await allPages(async (NextToken) => {
      const command = new ListQueuesCommand({ QueueNamePrefix: name, MaxResults: 1000, NextToken });
      const page = await this.call('sqs:ListQueues', `SQS queue ${name}`, ({ abortSignal = deadline }) =>
        this.client.send(command, { abortSignal: AbortSignal.any([abortSignal, deadline]) }),
      );
      return [page.QueueUrls, page.NextToken];
    });
    return urls.some((url) => url.endsWith(`/${name}`));
  }
}
