// `scan` of a large checkout, against `grep -r`. It needs no cluster.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { outputOf } from '../../sandbox/programs.ts';
import { progress, secondsOf } from '../scene.ts';
import { count, seconds, type Row } from '../table.ts';

type Cost = Record<'elapsed' | 'cpu', number>;
type Times = Record<'grep' | 'scan', number>;

const TRIES = 5;
const TICKS_IN_A_SECOND = 100;
const FILES = 20_000;
const FILES_IN_A_FOLDER = 20;
/** One folder in this many has an install, so the work that is about Karpenter grows with the checkout. */
const FOLDERS_FOR_AN_INSTALL = 100;

const INSTALL = `resource "helm_release" "karpenter" {
  name       = "karpenter"
  repository = "oci://public.ecr.aws/karpenter"
  chart      = "karpenter"
  version    = "0.37.8"
  values     = [yamlencode({ settings = { clusterName = var.name } })]
}
`;
const POOL = 'apiVersion: karpenter.sh/v1beta1\nkind: NodePool\nmetadata:\n  name: general\n';

/** Files of 1 to 8 KiB, as YAML, Terraform and Go. */
function fill(root: string, from: number, to: number): void {
  for (let index = from; index < to; index += 1) {
    const number = Math.floor(index / FILES_IN_A_FOLDER);
    const folder = join(root, `team-${number % 50}`, `service-${number}`);
    const place = index % (FILES_IN_A_FOLDER * FOLDERS_FOR_AN_INSTALL);
    const [extension, line] = [
      ['yaml', `setting${index}: a value of some length\n`],
      ['tf', `output "value${index}" { value = var.name }\n`],
      ['go', `var value${index} = partner(argument)\n`],
    ][index % 3]!;
    mkdirSync(folder, { recursive: true });
    if (place === 0) writeFileSync(join(folder, 'autoscaler.tf'), INSTALL);
    else if (place === 1) writeFileSync(join(folder, 'pool.yaml'), POOL);
    else writeFileSync(join(folder, `file-${index}.${extension}`), line!.repeat(28 * (1 + (index % 8))));
  }
}

async function measure(root: string, files: number): Promise<Record<keyof Cost, Times>> {
  progress(`scan of ${count(files)} files`);
  const options = { env: { PATH: process.env.PATH }, cwd: root };
  await outputOf('git', ['add', '--all', '--intent-to-add'], options);
  const scan = () =>
    outputOf(process.execPath, [join(PROJECT_ROOT, 'bin', 'karpenter-upgrade.js'), 'scan', '-o', 'json'], options);
  const { installs, oldObjects } = JSON.parse(await scan());
  const expected = files / FILES_IN_A_FOLDER / FOLDERS_FOR_AN_INSTALL;
  if (installs.length !== expected || oldObjects.length !== expected) throw new Error('The scan missed something.');
  const grep = () => outputOf('grep', ['-r', '--exclude-dir=.git', 'karpenter', '.'], options);
  const tries: Record<'grep' | 'scan', Cost>[] = [];
  while (tries.length < TRIES) tries.push({ grep: await costOf(grep), scan: await costOf(scan) });
  const median = (all: number[]) => all.sort((a, b) => a - b)[Math.floor(TRIES / 2)]!;
  const by = (clock: keyof Cost) => ({
    grep: median(tries.map((one) => one.grep[clock])),
    scan: median(tries.map((one) => one.scan[clock])),
  });
  return { elapsed: by('elapsed'), cpu: by('cpu') };
}

/** CPU time holds on a busy machine, where elapsed time mostly measures the wait for a core. */
async function costOf(program: () => Promise<unknown>): Promise<Cost> {
  const ofChildren = () => {
    const [user, system] = readFileSync('/proc/self/stat', 'utf8').split(') ').at(-1)!.split(' ').slice(13, 15);
    return (Number(user) + Number(system)) / TICKS_IN_A_SECOND;
  };
  const before = ofChildren();
  return { elapsed: await secondsOf(program), cpu: ofChildren() - before };
}

function rowsOf(clock: string, small: Times, large: Times): Row[] {
  const limit = 3 * small.grep + 0.5;
  return [
    {
      measure: `\`scan\` of ${count(FILES)} files, ${clock}, median of ${TRIES}`,
      baseline: `\`grep -r karpenter\`: ${seconds(small.grep)}`,
      figure: seconds(small.scan),
      goal: { text: `3× and 0.5 s, or ${seconds(limit)}`, met: small.scan < limit },
    },
    {
      measure: `\`scan\` of ${count(2 * FILES)} files, ${clock}`,
      baseline: `Half as many: ${seconds(small.scan)}`,
      figure: `${seconds(large.scan)}, ${(large.scan / small.scan).toFixed(2)}×`,
      goal: { text: '2×', met: large.scan <= 2 * small.scan },
    },
  ];
}

export async function scanRows(): Promise<Row[]> {
  const root = mkdtempSync(join(tmpdir(), 'karpenter-upgrade-scan-'));
  try {
    await outputOf('git', ['init', '--quiet', root], { env: { PATH: process.env.PATH } });
    fill(root, 0, FILES);
    const small = await measure(root, FILES);
    fill(root, FILES, 2 * FILES);
    const large = await measure(root, 2 * FILES);
    return [...rowsOf('elapsed', small.elapsed, large.elapsed), ...rowsOf('CPU time', small.cpu, large.cpu)];
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}
