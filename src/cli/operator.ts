import { InvalidArgumentError, Option, type Command } from 'commander';
import { pino } from 'pino';
import { z } from 'zod';
import type { Clients } from '../clients/index.ts';
import { createMetrics } from '../operator/metrics.ts';
import { createNotifier } from '../operator/notifier.ts';
import { runOperator } from '../operator/operator.ts';
import { startServers } from '../operator/servers.ts';
import { addNamespaceOption, clientsOf, ownPodNamespace } from './cluster-options.ts';
import { addSourceOptions } from './source-options.ts';

const optionsSchema = z.object({
  healthPort: z.number(),
  metricsPort: z.number(),
  logLevel: z.string(),
  leaderElection: z.boolean(),
});

const EXAMPLES = `
It acts on the cluster of its pod, or else on that of the kubeconfig. It logs to stderr, as JSON.

Examples:
  karpenter-upgrade operator
  karpenter-upgrade operator --context staging --mirror ./mirror`;

export function define(command: Command): void {
  addSourceOptions(addNamespaceOption(command))
    .option('--health-port <port>', 'serve /healthz and /readyz here; 0 picks a free port', portOf, 8081)
    .option('--metrics-port <port>', 'serve /metrics here; 0 picks a free port', portOf, 8080)
    .addOption(
      new Option('--log-level <level>', 'the lowest level that is logged')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .option('--no-leader-election', 'skip leader election; use this only when no other operator can be running')
    .addHelpText('after', EXAMPLES)
    .action(() => operate(command));
}

function portOf(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('Give a number from 0 to 65535.');
  return Number(text);
}

async function operate(command: Command): Promise<void> {
  const { healthPort, metricsPort, logLevel, leaderElection } = optionsSchema.parse(command.opts());
  const formatters = { level: (level: string): object => ({ level }) };
  const log = pino(
    { level: logLevel, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters },
    process.stderr,
  );
  const [stop, calls] = [new AbortController(), new AbortController()];
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => (stop.signal.aborted ? calls : stop).abort());

  const metrics = createMetrics();
  const notifier = createNotifier(log);
  const onResponse = (method: string, status: number): void => metrics.request(method, status);
  const connect = (signal: AbortSignal): Clients =>
    clientsOf(command, { signal, namespace: ownPodNamespace(), onResponse });
  const servers = await startServers({ healthPort, metricsPort, metrics, log, isReady: () => !stop.signal.aborted });
  try {
    const observers = { log, metrics, notifier };
    await runOperator({ connect, observers, leaderElect: leaderElection, stop: stop.signal, abort: calls.signal });
    log.info('Stopped');
  } finally {
    await Promise.all([servers.close(), notifier.close()]);
  }
}
