// What can be checked of the manual with no cluster. test/e2e/docs.test.ts runs its commands.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import type { Command, CommanderError } from 'commander';
import { parseAllDocuments } from 'yaml';
import { specSchema } from '../../src/api/spec.ts';
import { COMMANDS, programFor } from '../../src/cli/program.ts';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { anchorsOf, blocksOf, callsIn, commandsOf, PAGES, relativeLinksOf, spansOf } from '../support/manual.ts';

const exists = (path: string) => existsSync(join(PROJECT_ROOT, path));
const withSubcommands = (command: Command): Command[] => [command, ...command.commands.flatMap(withSubcommands)];

/** Parses as the program does, and runs nothing. A sentence may name a command without all that it requires. */
async function complaintAbout(argv: string[], { isWhole = true } = {}): Promise<string[]> {
  const program = await programFor(argv, '0.0.0');
  for (const command of withSubcommands(program)) {
    command.exitOverride().configureOutput({ writeOut: () => {}, writeErr: () => {} });
    if (command.commands.length === 0) command.action(() => {});
    for (const option of command.options) option.mandatory &&= isWhole;
  }
  const unfinished = ['commander.help', 'commander.missingArgument', 'commander.optionMissingArgument'];
  return program.parseAsync(argv, { from: 'user' }).then(
    () => [],
    ({ code, exitCode, message }: CommanderError) =>
      exitCode === 0 || (!isWhole && unfinished.includes(code)) ? [] : [`${argv.join(' ')}: ${message}`],
  );
}

async function complaintsAbout(lines: string[], options?: { isWhole: boolean }) {
  return (await Promise.all(lines.flatMap(callsIn).map((argv) => complaintAbout(argv, options)))).flat();
}

test.each([
  ['karpenter-upgrade upgrade', 'unknown command'],
  ['cat x | A=b karpenter-upgrade plan \\\n  --too 1.14 > y', "unknown option '--too'"],
  ['kubectl karpenter-upgrade status -o html', 'Allowed choices'],
  ['npm run -s cli -- backup export', 'missing required argument'],
])('the check of a command line catches %j', async (line, complaint) => {
  expect(await complaintsAbout([line])).toEqual([expect.stringContaining(complaint)]);
});

test('every example in --help parses', async () => {
  let help = '';
  for (const command of withSubcommands(await programFor(Object.keys(COMMANDS), '0.0.0'))) {
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  }
  const examples = help.split('\n').filter((line) => callsIn(line).length > 0);
  expect(examples.length).toBeGreaterThan(Object.keys(COMMANDS).length);
  expect(await complaintsAbout(examples.map((line) => line.replace(/\s+# .*/, '')))).toEqual([]);
});

test('the README links to every page', () => {
  expect(PAGES.filter((page) => !['README.md', ...relativeLinksOf('README.md')].includes(page))).toEqual([]);
});

describe.each(PAGES)('%s', (page) => {
  test('links to files and headings that exist', () => {
    const broken = relativeLinksOf(page).filter((link) => {
      const [file, anchor] = link.split('#');
      const target = file ? join(dirname(page), file) : page;
      return !exists(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    });
    expect(broken).toEqual([]);
  });

  test('names source files and npm scripts that exist', () => {
    const paths = spansOf(page).filter((span) => /^(src|test|scripts|deploy)\/[\w./-]*$/.test(span));
    expect(paths.filter((path) => !exists(path))).toEqual([]);

    const { scripts } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));
    const named = [...commandsOf(page), ...spansOf(page)].join('\n').matchAll(/npm run (?:-s )?([\w:-]+)/g);
    expect([...named].map((match) => match[1]!).filter((name) => !(name in scripts))).toEqual([]);
  });

  test('uses only commands and options that the program has', async () => {
    const typed = blocksOf(page, 'console').flatMap((block) => block.match(/(?<=^\$ ).*/gm) ?? []);
    expect(await complaintsAbout([...commandsOf(page), ...typed])).toEqual([]);

    const mentions = spansOf(page)
      .filter((span) => !span.includes('…'))
      .map((span) => (span.split(' ')[0]! in COMMANDS ? `karpenter-upgrade ${span}` : span));
    expect(await complaintsAbout(mentions, { isWhole: false })).toEqual([]);
  });

  test('shows only specs that the resource takes whole', () => {
    const objects = blocksOf(page, 'yaml').flatMap((block) => parseAllDocuments(block).map((one) => one.toJS()));
    for (const { spec } of objects.filter((object) => object?.spec?.targetVersion !== undefined)) {
      expect(specSchema.parse(spec)).toMatchObject(spec);
    }
  });
});
