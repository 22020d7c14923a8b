// The queues that a template made, and those that somebody made in moto.
import { arnOf, nameInArn } from './account.ts';
import type { Caller } from './iam.ts';
import type { Moto } from './moto.ts';
import { jsonReply, type Reply } from './query.ts';
import type { World } from './world.ts';

export async function queueUrlsFrom(world: World, moto: Moto, QueueNamePrefix: string): Promise<string[]> {
  const urls = [...world.queueUrls].filter((url) => nameInArn(url).startsWith(QueueNamePrefix));
  // moto takes seconds to load its SQS, so it is asked only for a name that no template made.
  if (urls.some((url) => nameInArn(url) === QueueNamePrefix)) return urls;
  const headers = { 'x-amz-target': 'AmazonSQS.ListQueues', 'content-type': 'application/x-amz-json-1.0' };
  const reply = await moto.send('sqs', {
    method: 'POST',
    path: '/',
    headers,
    body: JSON.stringify({ QueueNamePrefix }),
  });
  return [...urls, ...(JSON.parse(String(reply.body)).QueueUrls ?? [])];
}

export function listQueues(world: World, moto: Moto, caller: Caller, body: string): Promise<Reply> {
  const resource = arnOf(world.account, 'sqs', '');
  return world.log.record({ service: 'sqs', action: 'ListQueues', resource, caller: caller.name }, async () => {
    caller.authorize({ action: 'sqs:ListQueues', resource });
    const QueueUrls = await queueUrlsFrom(world, moto, JSON.parse(body).QueueNamePrefix ?? '');
    return { result: jsonReply(200, QueueUrls.length > 0 ? { QueueUrls } : {}), effective: false };
  });
}
