// A large fleet: the run against an earlier build's, the commands against kubectl, and memory.
import { checkoutOf } from '../baseline.ts';
import { PODS_ON_A_NODE } from '../fleet/index.ts';
import { IDLE_MS, KUBECTL_GET, measureFleet, type AtRest } from '../fleet/measure.ts';
import { runWithFleet, withFleet, type FleetRun } from '../fleet/run.ts';
import { failed, progress, type Settings } from '../scene.ts';
import { count, FAILED, mebibytes, megabytes, ratioAtMost, seconds, type Row } from '../table.ts';

export async function fleetRows(settings: Settings): Promise<Row[]> {
  const { nodes, to, baseline } = settings;
  const checkout = await checkoutOf(baseline);
  const { run, kubectl, plan, check, atRest } = await measureFleet(settings);
  progress(`The baseline, ${baseline}`);
  const earlier = await withFleet(settings, (sandbox) =>
    runWithFleet(sandbox, { ...settings, checkout }, async (_operator, figures) => figures),
  ).catch(failed('The baseline'));
  const ofBaseline = (figureOf: (figures: FleetRun) => string) =>
    `\`${baseline}\`: ${earlier ? figureOf(earlier) : 'did not finish'}`;
  const compared = (measure: string, limit: number, of: (figures: FleetRun) => number, unit = seconds): Row => ({
    measure,
    baseline: ofBaseline((figures) => unit(of(figures))),
    ...(earlier ? ratioAtMost(limit, of(run), of(earlier), unit) : { figure: unit(of(run)) }),
  });
  const size = `${count(nodes)} nodes and ${count(nodes * PODS_ON_A_NODE)} pods`;
  const command = (measure: string, time: number): Row => ({
    measure,
    baseline: `\`${KUBECTL_GET}\`: ${seconds(kubectl)}`,
    ...ratioAtMost(0.25, time, kubectl),
  });
  return [
    compared(`0.36.2 to ${to} at ${size}, probe and soak on, less the soaks`, 0.5, ({ time }) => time),
    compared('Bytes read from the API server in that run', 0.25, ({ read }) => read.sent, megabytes),
    { ...compared('The same, unpacked', 0.25, ({ read }) => read.unpacked, megabytes), goal: undefined },
    {
      measure: 'CPU time in that run of the operator and Helm; of the sandbox',
      baseline: ofBaseline(({ cpu, sandboxCpu }) => `${seconds(cpu)}; ${seconds(sandboxCpu)}`),
      figure: `${seconds(run.cpu)}; ${seconds(run.sandboxCpu)}`,
    },
    command(`\`plan --to ${to}\` there`, plan),
    command('`check` there', check),
    {
      measure: 'Peak memory in that run, Helm included',
      baseline: ofBaseline(({ peak }) => mebibytes(peak.resident)),
      figure: `${mebibytes(run.peak.resident)} (anonymous ${mebibytes(run.peak.anonymous)})`,
      goal: { text: '256 MiB', met: run.peak.resident <= 256 },
    },
    ...(atRest ? idleRows(atRest) : [{ measure: 'At rest', figure: FAILED }]),
  ];
}

function idleRows(atRest: AtRest): Row[] {
  return [
    {
      measure: `RSS ${IDLE_MS / 1000} s after that run, with \`Healthy\` kept up`,
      figure: `${mebibytes(atRest.memory.rss)} (anonymous ${mebibytes(atRest.memory.anonymous)})`,
      goal: { text: '128 MiB', met: atRest.memory.rss <= 128 },
    },
    {
      measure: 'Written while idle; watched at any time',
      figure: `${atRest.written.join(', ')}; ${atRest.watched.join(', ')}`,
      goal: {
        text: 'The Lease; no pods or nodes',
        met:
          atRest.written.every((resource) => resource === 'leases') &&
          !atRest.watched.some((resource) => resource === 'pods' || resource === 'nodes'),
      },
    },
  ];
}
