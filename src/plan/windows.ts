import type { Window } from '../api/spec.ts';
import { openingOf } from '../features/windows/checks/windows.ts';

/** When the next window opens; undefined while one is open, or when there are none. */
export function nextOpening(windows: readonly Window[], now: Date): Date | undefined {
  const openings = windows.flatMap((window) => openingOf(window, now)?.getTime() ?? []);
  const first = Math.min(...openings);
  return openings.length > 0 && first > now.getTime() ? new Date(first) : undefined;
}
