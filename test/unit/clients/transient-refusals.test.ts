import http from 'node:http';
import { afterEach, expect, test } from '@jest/globals';
import { KubeClient } from '../../../src/clients/kube/client.ts';
import { NAMESPACES } from '../../../src/clients/kube/resources.ts';
import { startWebServer } from '../../support/loopback.ts';

type Answer = 'hang up' | [status: number, message: string];

const servers: { stop(): unknown }[] = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.stop())));

async function createAgainst(answers: Answer[]) {
  const server = await startWebServer((_request, response) => {
    const answer = answers.shift()!;
    if (answer === 'hang up') response.destroy();
    else response.writeHead(answer[0]).end(JSON.stringify({ message: answer[1] }));
  });
  servers.push(server);
  const url = `http://127.0.0.1:${server.port}`;
  const kube = new KubeClient({
    server: url,
    send: ({ method, path, headers, body }) =>
      new Promise((resolve, reject) => {
        http
          .request(url + path, { method, headers }, resolve)
          .on('error', reject)
          .end(body);
      }),
  });
  return kube.create(NAMESPACES, {});
}

test.each<[string, Answer[]]>([
  ['a 403 from a server that was away a moment ago', ['hang up', [403, 'namespaces is forbidden']]],
  [
    'a 409 over a quota',
    [[409, 'Operation cannot be fulfilled on resourcequotas "all": the object has been modified']],
  ],
])('%s is tried again', async (_name, answers) => {
  expect(await createAgainst([...answers, [201, 'made']])).toEqual({ message: 'made' });
});

test.each([403, 409])('any other %d is final', async (status) => {
  await expect(
    createAgainst([
      [status, 'no'],
      [201, 'made'],
    ]),
  ).rejects.toMatchObject({ status });
});
