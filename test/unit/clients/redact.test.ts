import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { redact } from '../../../src/clients/helm/client.ts';
import { mergePatchBetween } from '../../../src/lib/json.ts';

test.each([
  ['a plain value', 'Invalid value: "s3cr3t-token"', 's3cr3t-token', 'Invalid value: "[a.0.b]"'],
  ['a value in base64', 'data: czNjcjN0LXRva2Vu', 's3cr3t-token', 'data: [a.0.b]'],
  ['a value with quotes, as JSON', 'got {"x":"pass\\"word"}', 'pass"word', 'got {"x":"[a.0.b]"}'],
  ['one line of several', 'near second-line here', 'first-line\nsecond-line', 'near [a.0.b] here'],
  ['a value that looks like a pattern', 'bad (a+b)*[c] there', '(a+b)*[c]', 'bad [a.0.b] there'],
  [
    "a decoder's excerpt",
    'error in #10 byte of ...|3t-token"}|..., bigger',
    's3cr3t-token',
    'error in #10 byte of [excerpt], bigger',
  ],
  ['nothing of a short word', 'level info is unknown', 'info', 'level info is unknown'],
])('hides %s', (_name, message, value, expected) => {
  expect(redact(message, { a: [{ b: value }] })).toBe(expected);
});

test('no value of six characters or more survives, however it is quoted', () => {
  const secret = fc.stringMatching(/^[!-~]{6,30}$/);
  const quote = fc.constantFrom(String, JSON.stringify, (text: string) => JSON.stringify(JSON.stringify(text)));
  const property = fc.property(secret, quote, (value, quoted) => {
    expect(redact(`bad: ${quoted(value)} .`, { key: value })).toMatch(/^bad: ["\\]*\[(key|excerpt)\]["\\]* \.$/);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a merge patch removes the keys that the new value lacks', () => {
  const [before, after] = [
    { maxPods: 5, evictionHard: { a: '1', b: '2' } },
    { evictionHard: { b: '3' }, dns: ['x'] },
  ];
  expect(mergePatchBetween(before, after)).toEqual({ maxPods: null, evictionHard: { a: null, b: '3' }, dns: ['x'] });
});
