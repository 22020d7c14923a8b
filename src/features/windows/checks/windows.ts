import { Cron } from 'croner';
import { findingKind, type Finding } from '../../../api/finding.ts';
import { messageOf } from '../../../api/problem.ts';
import type { Window } from '../../../api/spec.ts';
import { millisecondsOf } from '../../../lib/units.ts';
import type { PlanContext } from '../../check.ts';

const invalidWindow = findingKind(
  'InvalidWindow',
  'Blocker',
  'A window has a schedule or a time zone that cannot be read, or it never opens.',
);

/** The start of the opening that holds `now`, or else of the next one. A duration is elapsed time, whatever clocks do. */
function openingOf({ schedule, duration, timeZone }: Window, now: Date): Date | null {
  return new Cron(schedule, { timezone: timeZone }).nextRun(new Date(now.getTime() - millisecondsOf(duration)));
}

export function windowFindings(windows: readonly Window[], now: Date): Finding[] {
  return windows.flatMap((window, index) => {
    const fault = faultOf(window, now);
    const remedy = 'Give five cron fields, such as "0 2 * * SAT", and an IANA time zone, such as Europe/Berlin.';
    return fault ? [invalidWindow.found({ message: `spec.windows[${index}]: ${fault}.`, remedy })] : [];
  });
}

function faultOf(window: Window, now: Date): string | undefined {
  try {
    new Intl.DateTimeFormat('en', { timeZone: window.timeZone }).format(now);
    return openingOf(window, now) ? undefined : `"${window.schedule}" never occurs`;
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: |\.$/g, '');
  }
}

export function checkWindows({ spec, now }: PlanContext): Finding[] {
  return windowFindings(spec.windows, now);
}

/** When the next window opens; undefined while one is open, or when there are none. */
export function nextOpening(windows: readonly Window[], now: Date): Date | undefined {
  const openings = windows.flatMap((window) => openingOf(window, now)?.getTime() ?? []);
  const first = Math.min(...openings);
  return openings.length > 0 && first > now.getTime() ? new Date(first) : undefined;
}
