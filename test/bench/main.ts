// npm run bench. The table goes to stdout, and progress and profiles to stderr. docs/development/performance.md gives the method.
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { fleetRows } from './rows/fleet.ts';
import { offlineRows } from './rows/offline.ts';
import { reactionRows } from './rows/reaction.ts';
import { rewriteRows } from './rows/rewrite.ts';
import { runRows } from './rows/run.ts';
import { scaleRows } from './rows/scale.ts';
import { scanRows } from './rows/scan.ts';
import { failed, progress, type Settings } from './scene.ts';
import { FAILED, markdownOf, type Row } from './table.ts';

const GROUPS: Record<string, (settings: Settings) => Promise<Row[]>> = {
  offline: offlineRows,
  scan: scanRows,
  run: runRows,
  reaction: reactionRows,
  rewrite: rewriteRows,
  fleet: fleetRows,
  scale: scaleRows,
};

const LARGEST_FLEET = 15_000;
const LAST_RELEASE = '37aac3d';

function fleetSize(text: string): number {
  const nodes = Number(text);
  if (nodes > 0 && nodes <= LARGEST_FLEET && nodes % 10 === 0) return nodes;
  throw new InvalidArgumentError(`Give a multiple of 10, up to ${LARGEST_FLEET}.`);
}

function soakLength(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number of seconds, from 1.');
}

async function measureGroups(names: string[], settings: Settings): Promise<void> {
  const rows: Row[] = [];
  const loads: string[] = [];
  for (const name of names) {
    const measured = (await GROUPS[name]!(settings).catch(failed(name))) ?? [{ measure: name, figure: FAILED }];
    for (const { measure, figure } of measured) progress(`${measure}: ${figure}`);
    rows.push(...measured);
    loads.push(`${name} ${loadavg()[0]!.toFixed(1)}`);
  }
  console.log(`${markdownOf(rows)}\n`);
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${(totalmem() / 2 ** 30).toFixed(0)} GiB`;
  console.log(`${machine}, Node ${process.versions.node}, ${settings.mirror ? "a mirror's" : 'miniature'} charts.`);
  console.log(`It took ${(process.uptime() / 60).toFixed(1)} minutes. Load average after each: ${loads.join(', ')}.`);
}

const program = new Command('npm run bench --')
  .addArgument(new Argument('[groups...]', 'the rows to measure; all by default').choices(Object.keys(GROUPS)))
  .option('--nodes <count>', 'the size of the large fleet', fleetSize, 5000)
  .option('--to <version>', 'where the runs with a fleet go', '1.14')
  .option('--soak <seconds>', 'the length of their soaks', soakLength, 30)
  .option('--baseline <build>', 'the earlier build: a commit, or a checkout that is built', LAST_RELEASE)
  .option('--mirror <dir>', 'use these charts and templates, not the miniatures', (dir) => resolve(dir))
  .parse();
if (process.platform !== 'linux') program.error('The benchmark reads /proc, so it needs Linux.');
await measureGroups(program.args.length > 0 ? program.args : Object.keys(GROUPS), program.opts<Settings>());
