import type { Clock } from '../clients/clock.ts';

const FIRST_POLL_MS = 100;
const SLOWEST_POLL_MS = 750;
// A wait for a person is looked at less often once it has lasted this long.
const LONG_WAIT_MS = 5 * 60_000;
const LONG_WAIT_POLL_MS = 5000;
// Longer than any delay between two looks at a step: the API server has been away.
const LONGEST_PAUSE_MS = 45_000;
const HOLD_UPKEEP_MS = 2000;
const GUARD_RECHECK_MS = 15_000;

/**
 * How long the current step has gone without progress. It is kept in memory on purpose: time during which the operator
 * was down or suspended is not the step's fault.
 */
export class StepTimer {
  private readonly clock: Clock;
  private step = '';
  private startedAt = 0;
  private progressAt = 0;
  private marker: string | number | undefined;
  private upkeepAt = 0;
  private guardedAt = 0;
  private restedAt = 0;
  /** Calls of `apply` since the last progress. */
  applies = 0;
  /** The pending change that this step last stored. */
  published: string | undefined;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Call when a pass ends, so that the time until the next one is known. */
  rest(): void {
    this.restedAt = this.now();
  }

  watch(step: string): void {
    if (this.now() - this.restedAt > LONGEST_PAUSE_MS) this.restart();
    if (step === this.step) return;
    this.step = step;
    this.startedAt = this.now();
    this.marker = undefined;
    this.published = undefined;
    this.guardedAt = 0;
    this.restart();
  }

  reset(): void {
    this.step = '';
  }

  restart(): void {
    this.progressAt = this.now();
    this.applies = 0;
  }

  /** A new text is progress, and so is a number lower than any before. */
  observe(marker: string | number | undefined): void {
    const isLower = typeof this.marker !== 'number' || (typeof marker === 'number' && marker < this.marker);
    if (marker === undefined || marker === this.marker || !isLower) return;
    this.marker = marker;
    this.restart();
  }

  stalledForMs(): number {
    return this.now() - this.progressAt;
  }

  /** Quick at first, when most waits end. */
  pollDelayMs(): number {
    const age = this.now() - this.startedAt;
    return age > LONG_WAIT_MS ? LONG_WAIT_POLL_MS : Math.min(SLOWEST_POLL_MS, FIRST_POLL_MS + age / 20);
  }

  isUpkeepDue(): boolean {
    if (this.now() - this.upkeepAt < HOLD_UPKEEP_MS) return false;
    this.upkeepAt = this.now();
    return true;
  }

  /** True at the first look at a step, and then from time to time. */
  isGuardCheckDue(): boolean {
    return this.now() - this.guardedAt >= GUARD_RECHECK_MS;
  }

  guardsPassed(): void {
    this.guardedAt = this.now();
  }

  private now(): number {
    return this.clock.now().getTime();
  }
}
