// How a test steers a running sandbox: POST /<call> on loopback, with the arguments as a JSON array.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Instance } from './contracts.ts';
import type { TakeoverStage } from './karpenter/controllers/takeover.ts';
import type { NodeFaults } from './kubelet/node-faults.ts';
import type { Lifetime } from './lifetime.ts';

export interface Controls {
  /** Kills the API server, and resolves when its successor is ready. */
  restartApiServer(downMs?: number): Promise<void>;
  /** Restarts the control plane on the next or the previous minor, over the same etcd, and resolves when it is ready. */
  setKubernetes(minor: string): Promise<void>;
  /** Replaces all that bad node images do. */
  setNodeFaults(faults: NodeFaults): Promise<void>;
  /** Pods of this Karpenter release exit, now and at every start, until it is called with `false`. */
  crashLoop(version: string, on?: boolean): Promise<void>;
  /** Pods of this Karpenter release stay Ready, but connections to them get no answer. */
  hangWebhook(version: string, on?: boolean): Promise<void>;
  /** A stand-in of this release that wins the Lease stays in that stage, until it is called with none. */
  stallLeader(version: string, stage?: TakeoverStage): Promise<void>;
  instances(): Promise<Instance[]>;
  /** Adds running instances that get no kubelet. */
  addInstances(instances: Instance[]): Promise<void>;
}

/** Resolves with the address, whose path is a secret. */
export async function serveControls(controls: Partial<Controls>, lifetime: Lifetime): Promise<string> {
  const secret = randomUUID();
  const calls = new Map<string | undefined, unknown>(
    Object.entries(controls).map(([name, call]) => [`/${secret}/${name}`, call]),
  );
  const server = createServer(async (request, response) => {
    try {
      const call = calls.get(request.url);
      if (typeof call !== 'function') throw new Error('This sandbox has no such control.');
      response.end(JSON.stringify((await call(...((await json(request)) as unknown[]))) ?? null));
    } catch (error) {
      response.writeHead(500).end((error as Error).message);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  lifetime.onEnd(() => server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/${secret}`;
}

export function connectControls(url: string): Controls {
  const call = async <T>(name: keyof Controls, ...args: unknown[]): Promise<T> => {
    const response = await fetch(`${url}/${name}`, { method: 'POST', body: JSON.stringify(args) });
    if (!response.ok) throw new Error(`${name}: ${await response.text()}`);
    return JSON.parse(await response.text()) as T;
  };
  return {
    restartApiServer: (downMs = 0) => call('restartApiServer', downMs),
    setKubernetes: (minor) => call('setKubernetes', minor),
    setNodeFaults: (faults) => call('setNodeFaults', faults),
    crashLoop: (version, on = true) => call('crashLoop', version, on),
    hangWebhook: (version, on = true) => call('hangWebhook', version, on),
    stallLeader: (version, stage) => call('stallLeader', version, stage),
    instances: () => call('instances'),
    addInstances: (instances) => call('addInstances', instances),
  };
}
