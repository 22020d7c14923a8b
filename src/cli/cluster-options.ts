import { existsSync, readFileSync } from 'node:fs';
import { Option, type Command } from 'commander';
import { z } from 'zod';
import { DEFAULT_OPERATOR_NAMESPACE } from '../api/resource.ts';
import { createClients, type Clients, type ClientSettings } from '../clients/index.ts';
import { connect } from '../clients/kube/connection.ts';
import { errorFromNetwork } from '../clients/kube/errors.ts';
import { createReleaseSource } from '../clients/source/release-source.ts';
import { cacheDirFrom, sourceSettingsFrom } from './source-options.ts';

const POD_NAMESPACE_FILE = '/var/run/secrets/kubernetes.io/serviceaccount/namespace';
const FIRST_ANSWER_SECONDS = 10;

const optionsSchema = z.object({
  kubeconfig: z.string().optional(),
  context: z.string().optional(),
  namespace: z.string().optional(),
});

export function ownPodNamespace(): string | undefined {
  return existsSync(POD_NAMESPACE_FILE) ? readFileSync(POD_NAMESPACE_FILE, 'utf8').trim() : undefined;
}

/** The clients that a command's options describe. A namespace or context in `defaults` serves when no option names one. */
export function clientsOf(command: Command, defaults: Partial<ClientSettings> = {}): Clients {
  const options: unknown = command.optsWithGlobals();
  const { kubeconfig, context, namespace } = optionsSchema.parse(options);
  return createClients({
    signal: new AbortController().signal,
    ...defaults,
    kubeconfig,
    context: context ?? defaults.context,
    namespace: namespace || (defaults.namespace ?? DEFAULT_OPERATOR_NAMESPACE),
    source: createReleaseSource(sourceSettingsFrom(options), cacheDirFrom(options)),
  });
}

/** Tries the API server once first: the clients' patience suits an operator, and not a person at a prompt. */
export async function reachCluster(command: Command, context?: string): Promise<Clients> {
  const clients = clientsOf(command, { context });
  const signal = AbortSignal.timeout(FIRST_ANSWER_SECONDS * 1000);
  try {
    await clients.kube.with({ signal, retries: 0 }).serverVersion();
  } catch (error) {
    throw signal.aborted ? errorFromNetwork(serverOf(command, context), `waited ${FIRST_ANSWER_SECONDS} s`) : error;
  }
  return clients;
}

export function serverOf(command: Command, context?: string): string {
  return connect({ context, ...optionsSchema.parse(command.optsWithGlobals()) }).server;
}

export function addNamespaceOption(command: Command): Command {
  const description = `the operator's own namespace, which holds its Lease and backups (default: ${DEFAULT_OPERATOR_NAMESPACE})`;
  return command.addOption(new Option('-n, --namespace <name>', description).env('KARPENTER_UPGRADE_NAMESPACE'));
}
