import { join } from 'node:path';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { decodeSource, replaceFiles } from '../../clients/files.ts';
import type { FileChange } from '../../repository/checkout.ts';
import { printable, printLines, tell } from '../output.ts';

export async function writeOrPrint(
  changes: FileChange[],
  { repo, diff }: { repo: string; diff?: boolean },
): Promise<void> {
  if (diff) return void process.stdout.write(changes.map(diffOf).join(''));
  await replaceFiles(changes.map(({ path, after }) => ({ path: join(repo, path), bytes: after })));
  printLines(changes.map((change) => printable(`edited ${change.path}`)));
}

/** Piped, it is exact enough for `git apply`. */
function diffOf({ path, before, after }: FileChange): string {
  const textOf = (bytes: Buffer): string => {
    const { byteOrderMark, text } = decodeSource(path, bytes);
    return byteOrderMark ? `\uFEFF${text}` : text;
  };
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch(
    `a/${path}`,
    `b/${path}`,
    textOf(before),
    textOf(after),
    undefined,
    undefined,
    options,
  );
  return process.stdout.isTTY ? printable(patch.replaceAll('\r\n', '\n')) : patch;
}

export function tellRest({ notes, remaining }: { notes: string[]; remaining: string[] }): void {
  for (const note of notes) tell(`note: ${note}`);
  if (remaining.length > 0) tell(`\nLeft for you:\n${remaining.map((work) => `- ${work}`).join('\n')}`);
}
