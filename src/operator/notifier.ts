import { setTimeout } from 'node:timers/promises';
import pRetry from 'p-retry';
import type { Logger } from 'pino';
import { Problem } from '../api/problem.ts';
import type { KarpenterUpgrade } from '../api/resource.ts';
import type { Phase } from '../api/status.ts';
import { isRefusal, send } from '../clients/web.ts';

const URL_VARIABLE = 'KARPENTER_UPGRADE_WEBHOOK_URL';
const MAX_QUEUED = 100;
const MAX_MESSAGE_LENGTH = 2000;
const POST_TIMEOUT_MS = 10_000;
const CLOSE_GRACE_MS = 3000;

export interface Notifier {
  /** Posts in the background if the phase differs from `previous`. It never throws or waits. */
  phaseChanged(upgrade: KarpenterUpgrade, previous: Phase | undefined): void;
  /** Posts a warning that no change of phase will carry, in the same way. */
  warned(upgrade: KarpenterUpgrade, message: string): void;
  /** Gives queued posts a few seconds, then drops them. */
  close(): Promise<void>;
}

/** Does nothing unless the webhook's variable is set. */
export function createNotifier(log: Pick<Logger, 'warn'>, env: NodeJS.ProcessEnv = process.env): Notifier {
  const url = webhookUrlIn(env);
  const stop = new AbortController();
  // One post at a time, so that the channel reads in order.
  let last = Promise.resolve();
  let queued = 0;

  const post = async (target: URL, text: string): Promise<void> => {
    const { signal } = stop;
    try {
      await pRetry(() => send(target, { json: { text, mrkdwn: false }, timeoutMs: POST_TIMEOUT_MS, signal }), {
        retries: 3,
        shouldRetry: ({ error }) => !isRefusal(error),
        signal,
      });
    } catch (error) {
      // The URL is the secret, and an error's message may quote it.
      log.warn({ cause: (error as NodeJS.ErrnoException).code }, 'Could not post a notification');
    }
    queued -= 1;
  };

  const enqueue = (upgrade: KarpenterUpgrade, headline: string, message: string | undefined): void => {
    if (!url) return;
    if (queued >= MAX_QUEUED) return log.warn('Dropped a notification: the webhook does not keep up');
    const lines = [
      `${subjectOf(upgrade, env.KARPENTER_UPGRADE_WEBHOOK_CLUSTER)} ${headline}`,
      message?.slice(0, MAX_MESSAGE_LENGTH),
    ];
    queued += 1;
    last = last.then(() => post(url, escapeForSlack(lines.filter(Boolean).join('\n'))));
  };

  return {
    phaseChanged(upgrade, previous) {
      const { phase, message } = upgrade.status;
      if (phase && phase !== previous) enqueue(upgrade, `is ${phase}${previous ? `, was ${previous}` : ''}.`, message);
    },
    warned: (upgrade, message) => enqueue(upgrade, 'has a warning.', message),
    async close() {
      await Promise.race([last, setTimeout(CLOSE_GRACE_MS, undefined, { signal: stop.signal })]);
      stop.abort();
      await last;
    },
  };
}

function webhookUrlIn(env: NodeJS.ProcessEnv): URL | undefined {
  // A Secret made from a file often ends in a newline.
  const text = env[URL_VARIABLE]?.trim();
  if (!text) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return url;
  const cause = 'it is not an http or https URL';
  throw new Problem({ code: 'BadWebhook', object: URL_VARIABLE, cause, remedy: 'Correct it, or unset it' });
}

function subjectOf({ metadata, spec, status }: KarpenterUpgrade, cluster?: string): string {
  const where = cluster || spec.aws.clusterName;
  const versions = [status.fromVersion, status.targetVersion ?? spec.targetVersion].filter(Boolean).join(' to ');
  return `KarpenterUpgrade ${metadata.name}${where ? ` in ${where}` : ''} (${versions})`;
}

/** Slack reads `<…>` as a link or a mention, such as `<!channel>`. */
function escapeForSlack(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
