import { ListQueuesCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { allPages, Service } from './caller.ts';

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
