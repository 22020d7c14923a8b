import { isTransient, messageOf } from '../../api/problem.ts';
import { KIND, UPGRADES, type KarpenterUpgrade } from '../../api/resource.ts';
import type { Clients } from '../../clients/index.ts';
import { hasStatus } from '../../clients/kube/errors.ts';
import { millisecondsOf } from '../../lib/units.ts';
import { printable, printLines, tell } from '../output.ts';
import { closingLines, progressLines } from '../view/status-lines.ts';
import { statusText, type StatusScene } from '../view/status.ts';
import { hanging, isTerminal, LiveScreen, styleOf } from '../view/style.ts';
import { liveUpgradeSchema, missingOperator, type LiveUpgrade } from './find.ts';
import { exitCodeOf, isFresh, phaseOf } from './progress.ts';

type FollowRequest = Pick<WatchRequest, 'isOver' | 'timeout'> & Pick<StatusScene, 'suggest'>;

interface Display {
  show: WatchRequest['show'];
  end(upgrade: KarpenterUpgrade): void;
}

/** Shows a run until it is over, and sets the exit code by how it ended. */
export async function follow(clients: Clients, upgrade: LiveUpgrade, request: FollowRequest): Promise<void> {
  const sceneNow = (): StatusScene => ({ now: clients.clock.now(), style: styleOf(), suggest: request.suggest });
  const display = isTerminal(process.stdout, process.env) ? redrawing(sceneNow) : appending(sceneNow);
  const last = await watchUpgrade(clients, upgrade, { ...request, show: display.show });
  display.end(last);
  process.exitCode = exitCodeOf(last);
}

function redrawing(sceneNow: () => StatusScene): Display {
  const screen = new LiveScreen(process.stdout);
  return {
    show(upgrade, notice) {
      const scene = sceneNow();
      const warning = notice === undefined ? [] : ['', ...hanging('warning: ', printable(notice), scene.style)];
      const details = ['all', 'hop', 'step'] as const;
      screen.draw(details.map((detail) => [...statusText(upgrade, scene, detail), ...warning]));
    },
    end(upgrade) {
      screen.erase();
      printLines(statusText(upgrade, sceneNow()));
    },
  };
}

function appending(sceneNow: () => StatusScene): Display {
  let before: KarpenterUpgrade | undefined;
  const warn = warner();
  const show: Display['show'] = (upgrade, notice) => {
    printLines(progressLines(before, upgrade, sceneNow()));
    before = upgrade;
    warn(notice);
  };
  const end: Display['end'] = (upgrade) => {
    show(upgrade, undefined);
    printLines(closingLines(upgrade, sceneNow()));
  };
  return { show, end };
}

/** Tells of each notice once, when it arises. */
export function warner(): (notice: string | undefined) => void {
  let told: string | undefined;
  return (notice) => {
    if (notice !== undefined && notice !== told) tell(`warning: ${notice}`);
    told = notice;
  };
}

interface WatchRequest {
  isOver: (upgrade: KarpenterUpgrade) => boolean;
  /** As `--timeout` gave it. */
  timeout: string | undefined;
  /** `notice` says what is wrong beside the run, while it is. */
  show: (upgrade: KarpenterUpgrade, notice: string | undefined) => void;
}

const POLL_MS = 1000;
const READ_TIMEOUT_MS = 15_000;
const POLLS_PER_LEASE_READ = 10;
/** How long a refusal or an absence must last to be believed: an API server that is starting gives both. */
const DOUBT_MS = 10_000;
/** How long an edit may go unseen while no operator holds the Lease. */
const UNSEEN_MS = 30_000;

/** Polls: one small object a second is cheap, and a poll has no connection to lose. Returns the last state. */
export async function watchUpgrade(clients: Clients, first: LiveUpgrade, request: WatchRequest): Promise<LiveUpgrade> {
  const now = (): number => clients.clock.now().getTime();
  const deadline = now() + (request.timeout === undefined ? Infinity : millisecondsOf(request.timeout));
  const read = readerOf(clients, first.metadata.name);
  let [upgrade, seenAt] = [first, now()];
  let [trouble, absence]: (string | undefined)[] = [];
  for (let polls = 0; !request.isOver(upgrade); polls += 1) {
    if (!trouble && (absence || polls % POLLS_PER_LEASE_READ === 0)) absence = await missingOperator(clients);
    request.show(upgrade, trouble ?? absence);
    if (trouble || isFresh(upgrade) || !absence) seenAt = now();
    refuseToWait(upgrade, { isUnseen: now() - seenAt > UNSEEN_MS, isLate: now() >= deadline });
    await clients.clock.sleep(POLL_MS);
    ({ upgrade, trouble } = await read(upgrade));
  }
  return upgrade;
}

function refuseToWait(upgrade: KarpenterUpgrade, { isUnseen, isLate }: { isUnseen: boolean; isLate: boolean }): void {
  const object = `${KIND} ${upgrade.metadata.name}`;
  if (isUnseen)
    throw new Error(
      `No operator has picked up ${object}. The resource is saved, and the upgrade starts as soon as an operator runs.`,
    );
  if (isLate)
    throw new Error(
      `${object} is still ${phaseOf(upgrade)} after --timeout. Only the watching has stopped, not the run.`,
    );
}

type Reading = { upgrade: LiveUpgrade; trouble?: string };

function readerOf({ kube, clock }: Clients, name: string): (last: LiveUpgrade) => Promise<Reading> {
  let doubtedSince: number | undefined;
  return async (last) => {
    const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
    try {
      const upgrade = await kube.with({ signal, retries: 0 }).get({ ...UPGRADES, name }, liveUpgradeSchema);
      if (!upgrade) throw new Error(`${KIND} ${name} has been deleted.`);
      doubtedSince = undefined;
      return { upgrade };
    } catch (error) {
      if (signal.aborted || (isTransient(error) && !hasStatus(error, 401))) {
        doubtedSince = undefined;
        return {
          upgrade: last,
          trouble: 'The API server does not answer. Trying again; the run does not depend on this command.',
        };
      }
      doubtedSince ??= clock.now().getTime();
      if (clock.now().getTime() - doubtedSince > DOUBT_MS) throw error;
      return { upgrade: last, trouble: messageOf(error) };
    }
  };
}
