const UNIT_MILLISECONDS = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, us: 1e-3, ns: 1e-6 };

/** Reads a Go duration such as `1h30m`. `Never` is infinite, and what is no duration is NaN. */
export function millisecondsOf(duration: string): number {
  if (duration === 'Never') return Infinity;
  const parts = [...duration.matchAll(/(\d+(?:\.\d*)?|\.\d+)(h|ms|m|s|us|ns)/gy)];
  if (duration !== '0' && (parts.map(([part]) => part).join('') || undefined) !== duration) return NaN;
  return parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_MILLISECONDS[unit as 'h'], 0);
}

/** As Kubernetes writes a time: UTC, in whole seconds. */
export function timestampOf(date: Date): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z');
}

const POWERS: Record<string, number> = { n: -3, u: -2, m: -1, k: 1, K: 1, M: 2, G: 3, T: 4, P: 5, E: 6 };

/** A Kubernetes quantity, such as `500m` or `16Gi`, as a number. What is absent or unreadable is NaN. */
export function amountOf(quantity: unknown): number {
  if (typeof quantity !== 'string') return typeof quantity === 'number' ? quantity : NaN;
  const [, count, prefix = '', binary] = /^([-+]?[\d.]+(?:[eE][-+]?\d+)?)(?:([numkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  return Number(count) * (binary ? 1024 : 1000) ** (POWERS[prefix] ?? 0);
}
