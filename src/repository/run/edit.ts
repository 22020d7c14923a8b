// Edits a checkout for the change that a run has published.
import semver from 'semver';
import { orRefusal, Refusal } from '../../api/problem.ts';
import type { FOLLOW_UPS } from '../../api/status.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../../karpenter/names.ts';
import type { ChangeEdits, ChartEdit } from '../../karpenter/owners/edits.ts';
import { eraOf, resolveVersion } from '../../karpenter/releases.ts';
import { valueOf, type Values } from '../../karpenter/values/tree.ts';
import { applyChange } from '../apply.ts';
import { changeForHop, type InstallChange } from '../change.ts';
import type { Checkout } from '../checkout.ts';
import { chooseInstall, isUnder, type HopRequest } from '../edit.ts';
import type { Release } from '../layout.ts';
import { hasReference, unmask } from '../masks.ts';
import { holdsPoolsOf } from '../pools.ts';
import { formatInstall, installsFor, scan, type Install, type Inventory } from '../scan.ts';
import { changeClasses, type ClusterFiles } from './classes.ts';
import { applyPatches, changeIgnored, deployersOf, skipCrds, type Deployer } from './declarations.ts';
import { changeObjects } from './objects.ts';
import { forgetByHand, importRelease, removeStateBlocks } from './terraform-state.ts';
import { controllerValues, crdValues } from './values.ts';

export interface RunRequest extends Pick<HopRequest, 'path' | 'crdsElsewhere' | 'identity'> {
  edits: ChangeEdits;
  purpose?: (typeof FOLLOW_UPS)[number];
  clusterName?: string;
  /** spec.karpenter.values. */
  overrides: Values;
}

export interface RunEdit {
  notes: string[];
  /** What a person must still do for the change to be whole. No value from the cluster is in these. */
  remaining: string[];
}

/** Edits the checkout's memory. Throws a Refusal if nothing should be written. */
export async function editForRun(checkout: Checkout, request: RunRequest): Promise<RunEdit> {
  const { edits, purpose, identity } = request;
  let inventory = await scan(checkout);
  const result: RunEdit = { notes: [], remaining: [] };
  const { installs, isOurs, isOursAlone } = scopeOf(inventory, request);
  const objects = await changeObjects(inventory, { ...edits, installs, isOurs, identity });
  const classes = await changeClasses(checkout, edits.classes ?? [], { isOurs, isOursAlone });
  if (purpose === 'TidyUp' && (await removeStateBlocks(checkout, isOursAlone)))
    result.notes.push('The blocks that moved the state are removed. Every workspace must have applied them first.');
  result.remaining.push(...(await stateCommandsFor(checkout, request, isOurs)));
  for (const install of edits.charts?.length ? installs : []) {
    inventory = await new ChartsEditor(inventory, install, request, result).edit();
  }
  const listed = (texts: string[]): string[] => [...new Set(texts)].map(unmask);
  return {
    notes: listed([...result.notes, ...objects.notes, ...classes.notes]),
    remaining: listed([...result.remaining, ...objects.remaining, ...classes.remaining]),
  };
}

/** The cluster's installs, and the files that go with them. Without an install, --path alone says which those are. */
function scopeOf(inventory: Inventory, request: RunRequest): ClusterFiles & { installs: Install[] } {
  const installs = installsToGoBy(inventory, request);
  const isOurs = installs ? holdsPoolsOf(inventory, installs) : (file: string) => isUnder(file, request.path ?? '.');
  const isOursAlone = (file: string): boolean => {
    const served = installsFor(file, inventory.installs);
    return isOurs(file) && (installs ? served.every((one) => installs.includes(one)) : served.length < 2);
  };
  return { installs: installs ?? [], isOurs, isOursAlone };
}

function installsToGoBy(inventory: Inventory, request: RunRequest): Install[] | undefined {
  if (inventory.installs.length === 0 && !request.edits.charts?.length) return undefined;
  const found = orRefusal(() => installsOfCluster(inventory, request));
  if (!(found instanceof Refusal)) return found;
  if (needsNoInstall(inventory, request)) return undefined;
  throw found;
}

/** A class can be edited though the one install cannot, and --path may name the class's own folder. */
function needsNoInstall({ installs }: Inventory, { edits: { charts, classes, objects }, path }: RunRequest): boolean {
  if (!classes || objects || charts?.length) return false;
  return path !== undefined || (installs.length === 1 && installs[0]?.obstacle !== undefined);
}

/** There are some only after a run in place has gone past the API of the checkout's pools. */
async function stateCommandsFor(
  checkout: Checkout,
  { purpose, edits }: RunRequest,
  isOurs: (file: string) => boolean,
): Promise<string[]> {
  const servesBoth = edits.charts?.some(({ version }) => eraOf(resolveVersion(version)).includes('+'));
  return purpose === 'CatchUp' && edits.objects && !servesBoth ? forgetByHand(checkout, isOurs) : [];
}

/** Without --path, the installs that name another cluster are passed over. */
function installsOfCluster(inventory: Inventory, { path, clusterName }: RunRequest): Install[] {
  if (path !== undefined || clusterName === undefined) return chooseInstall(inventory, path);
  const namesIn = ({ values }: Install): unknown[] =>
    values.flatMap((source) =>
      source.form === 'unreadable'
        ? '${unknown}'
        : ['settings.', 'settings.aws.', ''].flatMap((above) => valueOf(source.read(), `${above}clusterName`) || []),
    );
  const named = inventory.installs.filter((install) => namesIn(install).includes(clusterName));
  const possible = inventory.installs.filter((one) => namesIn(one).length === 0 || namesIn(one).some(hasReference));
  const candidates = named.length > 0 ? named : possible;
  const [other] = inventory.installs;
  if (candidates.length === 0 && other) {
    throw new Refusal(
      `No install in this checkout is for the cluster ${clusterName}: ${formatInstall(other)} names another. Check --repo and --context, or name the install with --path.`,
    );
  }
  const [only, second] = new Set(candidates.map(({ file, line }) => `${file}:${line}`));
  return chooseInstall(inventory, second === undefined ? only : undefined);
}

class ChartsEditor {
  private inventory: Inventory;
  private install: Install;
  private readonly request: RunRequest;
  private readonly result: RunEdit;
  private readonly controller: ChartEdit | undefined;
  private readonly crds: ChartEdit | undefined;

  constructor(inventory: Inventory, install: Install, request: RunRequest, result: RunEdit) {
    this.inventory = inventory;
    this.install = install;
    this.request = request;
    this.result = result;
    this.controller = request.edits.charts?.find(({ name }) => name === CONTROLLER_CHART);
    this.crds = request.edits.charts?.find(({ name }) => name === CRD_CHART);
  }

  async edit(): Promise<Inventory> {
    const { controller, crds, request } = this;
    await this.findAgain();
    if (crds && !this.install.crds && request.purpose !== 'TidyUp') await this.addCrdChart(crds);
    const { inventory, install } = this;
    const change = this.withSharedPin({
      controller: controller && this.controllerChange(controller),
      crds: crds && install.crds && { version: resolveVersion(crds.version), values: crdValues(install.crds, crds) },
    });
    this.result.remaining.push(...applyChange(inventory, install, change).remaining);
    if (change.controller && request.purpose !== 'TidyUp') this.declare(install, "skip the chart's CRDs", skipCrds);
    this.editDeployers(install, controller);
    if (install.crds) this.editDeployers(install.crds, crds);
    return inventory;
  }

  /** An edit may have added a release, or moved the place of one. */
  private async findAgain(): Promise<void> {
    const { declared, environment, file } = this.install;
    this.inventory = await scan(this.inventory.checkout);
    const same = this.inventory.installs.filter(
      (one) => one.declared.id === declared.id && one.environment === environment && one.file === file,
    );
    this.install = same.find(({ pin }) => pin.place.id === this.install.pin.place.id) ?? same[0] ?? this.install;
  }

  private async addCrdChart(chart: ChartEdit): Promise<void> {
    const { inventory, install, request, result } = this;
    if (request.crdsElsewhere) return void result.notes.push(`The chart ${CRD_CHART} is left to its own source.`);
    const ifMissing = { values: chart.values, goesFirst: request.edits.charts?.[0] === chart };
    const crds = { version: resolveVersion(chart.version), values: { edits: [] }, ifMissing };
    const applied = applyChange(inventory, install, { crds });
    result.remaining.push(...applied.remaining);
    if (!applied.addedCrdChart) return;
    result.notes.push(`The chart ${CRD_CHART} is added. Never uninstall it or delete a CRD: that deletes every node.`);
    await this.findAgain();
    const added = this.install.crds;
    if (added?.layout === 'terraform' && chart.isInstalled)
      result.remaining.push(...importRelease(inventory.checkout, added, chart));
  }

  private controllerChange(chart: ChartEdit): InstallChange['controller'] {
    const { install, request } = this;
    const to = resolveVersion(chart.version);
    const ran = resolveVersion(chart.from ?? install.version ?? to);
    refuseOffRoute(install, ran, to);
    const from = install.version === to ? ran : (install.version ?? ran);
    const isExact = request.purpose !== undefined;
    const { change, withheld } = controllerValues(install, { chart, from, to, overrides: request.overrides, isExact });
    if (withheld.length > 0) {
      // What is owed to a tool that leaves no mark is not published, but it is live.
      const { name, namespace } = chart.release;
      const reader = request.purpose === 'CatchUp' ? `helm get values ${name} -n ${namespace}` : 'status --changes';
      this.result.remaining.push(
        `${String(install.declared)}: Set ${withheld.join(', ')} where you keep such values. The checkout does not have the text, so it may be secret, and was not written. \`${reader}\` prints it.`,
      );
    }
    return { version: to, values: change };
  }

  /** One pin moves both charts, and neither may move without its values. */
  private withSharedPin(change: InstallChange): InstallChange {
    const { install } = this;
    const [part, other] = [change.controller, change.crds].filter((one) => one !== undefined);
    const isShared = install.crds?.pin.place.id === install.pin.place.id;
    if (!isShared || !part || other || !install.version || install.version === part.version) return change;
    const to = part.version;
    const whole = changeForHop(install, install.version, to).change;
    this.result.notes.push(`Both charts have one pin, at ${String(install.pin.place)}, so both move to ${to}.`);
    return { controller: change.controller ?? whole.controller, crds: change.crds ?? whole.crds };
  }

  private editDeployers(release: Release, chart: ChartEdit | undefined): void {
    const { ignore } = chart ?? {};
    const { patches = [] } = this.request.edits;
    if (ignore) this.declare(release, 'ignore the fields that Karpenter writes', (one) => changeIgnored(one, ignore));
    if (chart) this.declare(release, 'take the published patch', (one) => applyPatches(one, patches));
  }

  private declare(release: Release, action: string, edit: (deployer: Deployer) => void): void {
    const { checkout } = this.inventory;
    for (const deployer of deployersOf(checkout, release)) {
      const reason = checkout.attempt(() => edit(deployer));
      if (reason === undefined) continue;
      this.result.remaining.push(
        `${String(deployer.object)}: Have this ${deployer.kind} ${action}, as \`status --changes\` shows. It was not done, because ${reason}.`,
      );
    }
  }
}

function refuseOffRoute(install: Install, from: string, to: string): void {
  const [lowest = from, highest = to] = [from, to].sort(semver.compare);
  const { version } = install;
  if (version === undefined || (semver.gte(version, lowest) && semver.lte(version, highest))) return;
  throw new Refusal(
    `${formatInstall(install)} is at ${version}, but the change is from ${from} to ${to}. Bring the checkout up to date, and check that it is this cluster's. --path names another install.`,
  );
}
