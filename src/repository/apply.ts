import { CRD_CHART } from '../karpenter/names.ts';
import type { ValueEdit } from '../karpenter/owners/edits.ts';
import { chartVersionOf } from '../karpenter/releases.ts';
import { Chart } from '../karpenter/values/chart.ts';
import { isBlank, keyOf, sameInEffect } from '../karpenter/values/tree.ts';
import { Refusal } from '../api/problem.ts';
import type { InstallChange } from './change.ts';
import { CannotEdit } from './checkout.ts';
import { versionAt, type Pin, type Release } from './layout.ts';
import { unmask } from './masks.ts';
import { formatInstall, type Install, type Inventory } from './scan.ts';
import type { ValueSource } from './value-sources.ts';
import { applyValueChange, mergedValues, stackOf, type ValueChange } from './values.ts';

export interface Applied {
  addedCrdChart: boolean;
  /** Each names a place, and the change to make there by hand. */
  remaining: string[];
}

/** Makes a change in the checkout's memory, in the places where this install keeps each thing. */
export function applyChange(inventory: Inventory, install: Install, { controller, crds }: InstallChange): Applied {
  const target = controller?.version ?? crds?.version;
  const behind = inventory.installs.filter(
    ({ pin, version }) => pin.place.id !== install.pin.place.id && version !== target,
  );
  const editor = new InstallEditor(inventory, install, behind);
  if (controller) editor.moveController(controller.version, controller.values);
  if (crds && install.crds) editor.moveCrds(install.crds, crds.version, crds.values);
  const addedCrdChart =
    crds?.ifMissing !== undefined && !install.crds && editor.addCrdChart(crds.version, crds.ifMissing);
  editor.finish();
  return { addedCrdChart, remaining: editor.remaining };
}

class InstallEditor {
  readonly remaining: string[] = [];
  private readonly inventory: Inventory;
  private readonly install: Install;
  /** The other installs that are not at the new version, and must go on working. */
  private readonly behind: Install[];
  /** Set once a pin has moved, or one was added. */
  private movedTo: string | undefined;

  constructor(inventory: Inventory, install: Install, behind: Install[]) {
    this.inventory = inventory;
    this.install = install;
    this.behind = behind;
  }

  moveController(version: string, values: ValueChange): void {
    const { install } = this;
    const reason = this.inventory.checkout.attempt(() => movePin(install.pin, version));
    if (reason !== undefined) {
      throw new Refusal(
        `${formatInstall(install)} was not edited, because ${reason}. Set its version to ${chartVersionOf(version)} by hand.`,
      );
    }
    if (install.version !== version) this.movedTo = version;
    const chart = new Chart(version);
    this.changeValues(install, values, (path) => path.some((_, end) => chart.reads(path.slice(0, end + 1).join('.'))));
  }

  moveCrds(crds: Release, version: string, values: ValueChange): void {
    const other = this.behind.find((install) => install.crds?.pin.place.id === crds.pin.place.id);
    const reason = this.inventory.checkout.attempt(() => {
      if (versionAt(crds.pin) === version) return;
      const obstacle = crds.obstacle ?? (other && `${formatInstall(other)} uses that version too`);
      if (obstacle) throw new CannotEdit(obstacle);
      movePin(crds.pin, version);
      this.movedTo = version;
    });
    if (reason !== undefined) {
      this.remaining.push(
        `${String(crds.pin.place)}: Set the version of ${CRD_CHART} to ${chartVersionOf(version)}. It was not done, because ${reason}.`,
      );
    }
    this.changeValues(crds, values, () => true);
  }

  addCrdChart(
    version: string,
    { values, goesFirst }: NonNullable<NonNullable<InstallChange['crds']>['ifMissing']>,
  ): boolean {
    const { install } = this;
    const other = this.behind.find(({ declared }) => declared.id === install.declared.id);
    const reason = this.inventory.checkout.attempt(() => {
      if (install.otherCrds)
        throw new CannotEdit(`${install.otherCrds} seems to bring the CRDs already. If it does, update that instead`);
      if (other) throw new CannotEdit(`${formatInstall(other)} would get it too, at its older version`);
      const work = install.addCrdChart({ version: chartVersionOf(version), values, goesFirst });
      if (work) this.remaining.push(work);
      this.movedTo = version;
    });
    if (reason === undefined) return true;
    const withValues = isBlank(values) ? '' : `, with the values ${unmask(JSON.stringify(values))}`;
    this.remaining.push(
      `${String(install.declared)}: Deploy the chart ${CRD_CHART} ${chartVersionOf(version)} to this cluster${withValues}, and have the controller's release skip its CRDs. It was not added, because ${reason}.`,
    );
    return false;
  }

  finish(): void {
    if (this.movedTo === undefined) return;
    this.install.updateLock?.();
    this.remaining.push(...(this.install.remainingWork?.(chartVersionOf(this.movedTo)) ?? []));
  }

  private changeValues(release: Release, change: ValueChange, isRead: (path: readonly string[]) => boolean): void {
    const sharedWith = ({ id }: ValueSource, edit?: ValueEdit): string | undefined => {
      const other = this.behind.find(({ values, crds, version }) =>
        [values, crds?.values ?? []].some(
          (sources) => sources.some((source) => source.id === id) && (!edit || wouldAlter(edit, sources, version)),
        ),
      );
      return other && formatInstall(other);
    };
    const { checkout } = this.inventory;
    this.remaining.push(...applyValueChange({ checkout, sources: release.values, sharedWith, isRead }, change));
  }
}

function wouldAlter({ path, value }: ValueEdit, sources: ValueSource[], version: string | undefined): boolean {
  const chart = version === undefined ? undefined : new Chart(version);
  if (!chart?.reads(keyOf(path))) return false;
  return !sameInEffect(chart.effective(mergedValues(stackOf(sources)), keyOf(path)), value);
}

function movePin(pin: Pin, version: string): void {
  if (pin.obstacle) throw new CannotEdit(pin.obstacle);
  if (versionAt(pin) === version) return;
  const spelt = chartVersionOf(version);
  if (pin.prefixedAt && !spelt.startsWith('v')) {
    throw new CannotEdit(`${String(pin.prefixedAt)} puts a v before the version, which charts lack from 0.35 on`);
  }
  pin.place.set(pin.prefixedAt ? version : spelt);
}
