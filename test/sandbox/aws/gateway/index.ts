// AWS for a real Karpenter controller. It is an endpoint, and also an HTTPS proxy that ends TLS and answers every
// request itself: it opens no connection, so nothing sent to it leaves this machine.
import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { createServer } from 'node:tls';
import type { Cloud } from '../../contracts.ts';
import { certificateFor } from '../../karpenter/webhook/certificate.ts';
import { type Account, urlSuffixOf } from '../account.ts';
import { createFront, type Services } from '../front.ts';
import { Catalogue } from './catalogue.ts';
import { createEc2 } from './ec2.ts';
import { jsonServices } from './json-services.ts';

export interface Gateway {
  url: string;
  /** PEM. A client that uses the proxy must trust it. */
  certificate: string;
  /** An access key whose calls have the rights of this role. */
  keyFor(roleArn: string): string;
  close(): void;
}

/** Besides a region's own, the zones of IAM and of the price list. */
const GLOBAL_ZONES = [
  '',
  'us-gov.',
  'cn-north-1.',
  ...['us-east-1', 'ap-south-1', 'eu-central-1', 'cn-northwest-1'].map((region) => `pricing.${region}.`),
];

const hostsOf = (account: Account): string[] =>
  [`${account.region}.`, ...GLOBAL_ZONES].map((zone) => `*.${zone}${urlSuffixOf(account)}`);

export async function openGateway(services: Services, cloud: Cloud): Promise<Gateway> {
  const { world } = services;
  const catalogue = new Catalogue(world.account);
  const direct = { ec2: createEc2(world, cloud, catalogue), ...jsonServices(world) };
  const front = createFront({ ...services, direct });
  const { key, certificate } = certificateFor('sandbox', hostsOf(world.account));
  const tls = createServer({ key, cert: certificate }, (socket) => front.emit('connection', socket));
  front.on('connect', (_, socket: Socket) => {
    socket.on('error', () => {}).write('HTTP/1.1 200 Connection established\r\n\r\n');
    tls.emit('connection', socket);
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(front.address() as AddressInfo).port}`,
    certificate,
    keyFor: (roleArn) => world.callers.openSession(world.callers.asRole('karpenter', roleArn)),
    close() {
      front.close().closeAllConnections();
    },
  };
}
