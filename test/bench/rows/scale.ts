// How the figures grow from a tenth of the large fleet to all of it.
import { measureFleet } from '../fleet/measure.ts';
import type { Settings } from '../scene.ts';
import { count, FAILED, ratioAtMost, seconds, type Row } from '../table.ts';

const SECRET_LIMIT_KIB = 1024;

export async function scaleRows(settings: Settings): Promise<Row[]> {
  const { nodes, to } = settings;
  const small = await measureFleet({ ...settings, nodes: nodes / 10 });
  const large = await measureFleet(settings);
  const atSmall = (figure: string) => `At ${count(nodes / 10)} nodes: ${figure}`;
  const growth = (measure: string, timeOf: (figures: typeof small) => number | undefined): Row => {
    const [few, many] = [timeOf(small), timeOf(large)];
    return {
      measure: `${measure} at ${count(nodes)} nodes`,
      ...(few && many ? { baseline: atSmall(seconds(few)), ...ratioAtMost(10, many, few) } : { figure: FAILED }),
    };
  };
  const sizesOf = ({ sizes }: typeof small) => `${sizes.status.toFixed(0)} KiB; ${sizes.secret.toFixed(0)} KiB`;
  return [
    growth('Choosing and starting the first wave of an image roll', ({ wave }) => wave),
    growth(`\`plan --to ${to}\``, ({ plan }) => plan),
    growth(`0.36.2 to ${to}`, ({ run }) => run.time),
    {
      measure: "That run's status; its largest Secret",
      baseline: atSmall(sizesOf(small)),
      figure: sizesOf(large),
      goal: {
        text: `${count(SECRET_LIMIT_KIB)} KiB`,
        met: Math.max(large.sizes.status, large.sizes.secret) < SECRET_LIMIT_KIB,
      },
    },
  ];
}
