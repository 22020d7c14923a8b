export interface Row {
  measure: string;
  baseline?: string;
  figure: string;
  /** Absent from a row that only informs. */
  goal?: { text: string; met: boolean };
}

export const FAILED = '**failed**';

export const seconds = (value: number) => `${value.toFixed(value < 10 ? 2 : 1)} s`;
export const mebibytes = (value: number) => `${value.toFixed(0)} MiB`;
export const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(1)} MB`;
export const count = (value: number) => value.toLocaleString('en');

export function ratioAtMost(
  limit: number,
  figure: number,
  baseline: number,
  unit = seconds,
): Pick<Row, 'figure' | 'goal'> {
  return {
    figure: `${unit(figure)}, ${(figure / baseline).toFixed(2)}×`,
    goal: { text: `${limit}×`, met: figure <= limit * baseline },
  };
}

export function markdownOf(rows: Row[]): string {
  const cells = rows.map(({ measure, baseline = '', figure, goal }) => {
    return [measure, baseline, figure, goal?.text ?? '', goal ? (goal.met ? 'met' : '**missed**') : ''];
  });
  return [['Measure', 'Baseline', 'karpenter-upgrade', 'Goal, at most', 'Result'], Array(5).fill('---'), ...cells]
    .map((row: string[]) => `| ${row.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}
