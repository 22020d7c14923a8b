import { createInterface } from 'node:readline';
import { Refusal } from '../api/problem.ts';
import { printable } from './output.ts';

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
