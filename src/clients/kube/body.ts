// Reads the API server's answers.
import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';

const CHUNK_BYTES = 64 * 1024;

/** The API server compresses an answer of over 128 KiB. A failure of either stream is thrown to whoever reads this one. */
function bodyOf(response: IncomingMessage): Readable {
  if (response.headers['content-encoding'] !== 'gzip') return response;
  return pipeline(response, createGunzip({ chunkSize: CHUNK_BYTES }), () => undefined);
}

/** Decodes as it reads. Buffers that are held until the end grow the C heap, which is never handed back. */
export async function textOf(response: IncomingMessage): Promise<string> {
  let text = '';
  for await (const piece of bodyOf(response).setEncoding('utf8') as AsyncIterable<string>) text += piece;
  return text;
}

export async function jsonOf(response: IncomingMessage): Promise<unknown> {
  return JSON.parse(await textOf(response));
}

/** For a list that is too long to hold: each item is reduced as it arrives. It is five times as slow as `jsonOf`. */
export async function reducedListOf(response: IncomingMessage, reduce: (item: unknown) => unknown): Promise<unknown> {
  const { JSONParser } = await import('@streamparser/json');
  const parser = new JSONParser({ paths: ['$.items.*', '$.metadata'], keepStack: false });
  const list: { metadata?: unknown; items: unknown[] } = { items: [] };
  parser.onValue = ({ key, value }) => (key === 'metadata' ? (list.metadata = value) : list.items.push(reduce(value)));
  for await (const chunk of bodyOf(response) as AsyncIterable<Buffer>) parser.write(chunk);
  if (!parser.isEnded) parser.end();
  return list;
}
