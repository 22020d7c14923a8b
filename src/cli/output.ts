import { createInterface } from 'node:readline';
import { InvalidArgumentError, Option } from 'commander';
import { Refusal } from '../api/problem.ts';

/** Shows control characters as escapes, so that text from a cluster or a file cannot drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** Plain data with each text made printable, for a view that then adds colours of its own. */
export function printableCopy<T>(data: T): T {
  return JSON.parse(JSON.stringify(data), (_key, value: unknown) =>
    typeof value === 'string' ? printable(value) : value,
  ) as T;
}

export type Format = 'text' | 'json' | 'markdown';

export function formatOption(formats: readonly Format[] = ['text', 'json', 'markdown']): Option {
  return new Option('-o, --output <format>', 'the format of the result').choices(formats).default('text');
}

export function timeoutOption(): Option {
  return new Option('--timeout <duration>', 'stop watching after this long, such as 30m, and exit 1').argParser(
    (text) => {
      if (!/^(\d{1,6}[hms])+$/.test(text)) throw new InvalidArgumentError('Give a duration such as 90s, 30m or 1h30m.');
      return text;
    },
  );
}

/** The lines come from a view, which has made its input printable. */
export function printLines(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

/** The escapes of `printable` are also JSON's, so the data is unchanged. */
export function printJson(value: unknown): void {
  printLines([printable(JSON.stringify(value, undefined, 2))]);
}

/** For all that is not a result. */
export function tell(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Returns on a yes. Anything else is a refusal, and so is input that ends with no answer. */
export async function confirm(question: string): Promise<void> {
  process.stderr.write(`${printable(question)} [y/N] `);
  const answer = await firstLine();
  if (answer === undefined || !process.stdin.isTTY) process.stderr.write('\n');
  if (answer === undefined) throw new Refusal('There was no answer, so nothing was changed. In a script, add --yes.');
  if (!/^y(es)?$/i.test(answer.trim())) throw new Refusal('The answer was not yes, so nothing was changed.');
}

async function firstLine(): Promise<string | undefined> {
  if (process.stdin.readableEnded) return undefined;
  const lines = createInterface({ input: process.stdin, terminal: false });
  try {
    for await (const line of lines) return line;
    return undefined;
  } finally {
    lines.close();
  }
}
