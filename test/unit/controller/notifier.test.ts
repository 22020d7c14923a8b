import { json } from 'node:stream/consumers';
import { afterEach, expect, test } from '@jest/globals';
import { createNotifier } from '../../../src/operator/notifier.ts';
import { waitFor } from '../../sandbox/wait.ts';
import { startWebServer } from '../../support/loopback.ts';
import { upgradeWith } from '../../support/upgrade-object.ts';

let server;
afterEach(() => server?.stop());

/** The webhook gives these statuses in turn, then 200. For a 0 it never answers. */
async function notifierFor(...statuses: number[]) {
  const posts = [];
  const warnings = [];
  server = await startWebServer(async (request, response) => {
    posts.push(await json(request));
    const status = statuses.shift() ?? 200;
    if (status) response.writeHead(status).end();
  });
  const env = {
    KARPENTER_UPGRADE_WEBHOOK_URL: `http://127.0.0.1:${server.port}/hunter2\n`,
    KARPENTER_UPGRADE_WEBHOOK_CLUSTER: 'demo',
  };
  return { ...createNotifier({ warn: (...entry) => warnings.push(entry) }, env), posts, warnings };
}

test('posts only changes, in order, through a passing error, with mentions escaped', async () => {
  const { phaseChanged, close, posts } = await notifierFor(503);
  const versions = { fromVersion: '0.36.2', targetVersion: '1.14.1' };
  phaseChanged(upgradeWith({ phase: 'Running' }), undefined);
  phaseChanged(upgradeWith({ phase: 'Running' }), 'Running');
  phaseChanged(upgradeWith({ phase: 'Failed', message: '<!channel> a & b', ...versions }), 'Running');
  await waitFor('three posts', () => posts.length >= 3);
  await close();
  expect(posts.map(({ text }) => text)).toEqual([
    'KarpenterUpgrade karpenter in demo (1.14) is Running.',
    'KarpenterUpgrade karpenter in demo (1.14) is Running.',
    'KarpenterUpgrade karpenter in demo (0.36.2 to 1.14.1) is Failed, was Running.\n&lt;!channel&gt; a &amp; b',
  ]);
});

test('gives up on a refusal, and logs nothing of the URL', async () => {
  const { phaseChanged, close, posts, warnings } = await notifierFor(404);
  phaseChanged(upgradeWith({ phase: 'Running' }), 'Pending');
  await waitFor('a warning', () => warnings.length);
  await close();
  expect(posts).toHaveLength(1);
  expect(warnings).toEqual([[{ cause: 'HTTP 404' }, 'Could not post a notification']]);
});

test('neither queues without end nor holds up a shutdown when the webhook hangs', async () => {
  const { phaseChanged, close, posts, warnings } = await notifierFor(0);
  for (let i = 0; i < 105; i += 1) phaseChanged(upgradeWith({ phase: 'Running' }), 'Pending');
  expect(warnings).toHaveLength(5);
  await waitFor('the first post', () => posts.length);
  await close();
  expect(posts).toHaveLength(1);
});

test('refuses a bad URL without repeating it', () => {
  const create = () => createNotifier({ warn() {} }, { KARPENTER_UPGRADE_WEBHOOK_URL: 'hooks.test/hunter2' });
  expect(create).toThrow(/^(?!.*hunter2)KARPENTER_UPGRADE_WEBHOOK_URL: it is not/);
});
