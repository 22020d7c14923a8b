import { messageOf, Refusal } from '../api/problem.ts';
import { printable } from './output.ts';
import { programFor } from './program.ts';
import packageJson from '../../package.json' with { type: 'json' };

// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  const argv = process.argv.slice(2);
  await (await programFor(argv, packageJson.version)).parseAsync(argv, { from: 'user' });
} catch (error) {
  process.stderr.write(`error: ${printable(messageOf(error))}\n`);
  // Someone who has asked Node for source maps wants to know where it happened.
  if (process.sourceMapsEnabled && error instanceof Error) process.stderr.write(`${printable(error.stack ?? '')}\n`);
  process.exitCode = error instanceof Refusal ? 2 : 1;
}
