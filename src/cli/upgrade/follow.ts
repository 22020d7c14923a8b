import type { KarpenterUpgrade } from '../../api/resource.ts';
import type { Clients } from '../../clients/index.ts';
import { printable, printLines, tell } from '../output.ts';
import { LiveScreen } from '../view/live-screen.ts';
import { closingLines, progressLines } from '../view/status-lines.ts';
import { statusText, type StatusScene } from '../view/status-text.ts';
import { hanging, isTerminal, styleOf } from '../view/style.ts';
import type { LiveUpgrade } from './find.ts';
import { exitCodeOf } from './progress.ts';
import { watchUpgrade, type WatchRequest } from './watch.ts';

export type FollowRequest = Pick<WatchRequest, 'isOver' | 'timeout'> & Pick<StatusScene, 'suggest'>;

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
  const show: Display['show'] = (upgrade) => {
    printLines(progressLines(before, upgrade, sceneNow()));
    before = upgrade;
  };
  const warn = warner();
  return {
    show(upgrade, notice) {
      show(upgrade, notice);
      warn(notice);
    },
    end(upgrade) {
      show(upgrade, undefined);
      printLines(closingLines(upgrade, sceneNow()));
    },
  };
}

/** Tells of each notice once, when it arises. */
export function warner(): (notice: string | undefined) => void {
  let told: string | undefined;
  return (notice) => {
    if (notice !== undefined && notice !== told) tell(`warning: ${notice}`);
    told = notice;
  };
}
