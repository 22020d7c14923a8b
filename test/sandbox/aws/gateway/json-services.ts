// SQS and the price list, as far as Karpenter calls them. The interruption queue is always empty.
import { setTimeout as sleep } from 'node:timers/promises';
import { arnOf, nameInArn, urlSuffixOf } from '../account.ts';
import { AwsError } from '../aws-error.ts';
import type { Service } from '../front.ts';
import { jsonReply, type Params } from '../query.ts';
import type { World } from '../world.ts';
import { INSTANCE_TYPES } from './catalogue.ts';

type Call = (input: Params) => { resource: string; answer(): object | Promise<object> };

const PRICE_LIST = INSTANCE_TYPES.map(({ name, price }) => {
  const priceDimensions = { hourly: { pricePerUnit: { USD: String(price), CNY: String(price) } } };
  return JSON.stringify({
    product: { attributes: { instanceType: name } },
    terms: { OnDemand: { all: { priceDimensions } } },
  });
});

export function jsonServices({ account, log }: World): Record<string, Service> {
  const calls: Record<string, Call> = {
    'sqs:GetQueueUrl': ({ QueueName = '' }) => ({
      resource: arnOf(account, 'sqs', QueueName),
      answer: () => ({ QueueUrl: `https://sqs.${account.region}.${urlSuffixOf(account)}/${account.id}/${QueueName}` }),
    }),
    'sqs:ReceiveMessage': ({ QueueUrl = '', WaitTimeSeconds = '0' }) => ({
      resource: arnOf(account, 'sqs', nameInArn(QueueUrl)),
      answer: () => sleep(Number(WaitTimeSeconds) * 1000, {}),
    }),
    'pricing:GetProducts': () => ({ resource: '*', answer: () => ({ PriceList: PRICE_LIST }) }),
  };

  const serve =
    (service: string): Service =>
    async (caller, action, { body }) => {
      const call = calls[`${service}:${action}`];
      if (!call) throw new AwsError('InvalidAction', `The sandbox does not serve ${service}:${action}.`);
      const { resource, answer } = call(JSON.parse(body));
      return log.record({ service, action, resource, caller: caller.name }, async () => {
        caller.authorize({ action: `${service}:${action}`, resource });
        return { result: jsonReply(200, await answer()), effective: false };
      });
    };
  return { sqs: serve('sqs'), pricing: serve('pricing') };
}
