import { isObject } from '../../lib/json.ts';

// Shorter strings, such as `true` or `info`, are no secrets, and hiding them would garble the message.
const SHORTEST_SECRET = 6;

/** Takes the user's Helm values out of a message from Helm or the API server, leaving their keys. */
export function redact(message: string, values: unknown): string {
  const secrets = [...stringsIn(values, '')]
    .flatMap(([key, value]) => spellingsOf(value).map((text) => ({ key, text })))
    .filter(({ text }) => text.length >= SHORTEST_SECRET)
    .sort((a, b) => b.text.length - a.text.length);
  // A decoder's error quotes a window of its input, which can cut a value in two.
  const withoutExcerpts = message.replace(/\.\.\.\|.*\|\.\.\./gs, '[excerpt]');
  if (secrets.length === 0) return withoutExcerpts;
  const pattern = new RegExp(secrets.map(({ text }) => text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')).join('|'), 'g');
  return withoutExcerpts.replace(pattern, (match) => `[${secrets.find(({ text }) => text === match)?.key}]`);
}

function* stringsIn(value: unknown, key: string): Generator<[string, string]> {
  if (typeof value === 'string') yield [key, value];
  if (!isObject(value) && !Array.isArray(value)) return;
  for (const [name, inner] of Object.entries(value)) yield* stringsIn(inner, key ? `${key}.${name}` : name);
}

function spellingsOf(value: string): string[] {
  const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
  const lines = value.split('\n').map((line) => line.trim());
  return [...lines, ...lines.map(escaped), ...lines.map(escaped).map(escaped), Buffer.from(value).toString('base64')];
}
