import { CONTROLLER_CHART } from '../karpenter/names.ts';
import { minorOf, rowOf, OLDEST_RELEASE } from '../karpenter/releases.ts';
import semver from 'semver';
import { best, closeness, type Checkout } from './checkout.ts';
import { exactVersion, versionAt, type Layout, type Release } from './layout.ts';
import { applicationSet } from './layouts/application-set.ts';
import { argoCd } from './layouts/argocd.ts';
import { blueprintsAddons } from './layouts/blueprints-addons.ts';
import { flux } from './layouts/flux.ts';
import { helmfile } from './layouts/helmfile.ts';
import { kustomize } from './layouts/kustomize.ts';
import { PROSE, reportedInstallsIn, type ReportedInstall } from './layouts/other.ts';
import { terraform } from './layouts/terraform.ts';
import { wrapperChart } from './layouts/wrapper-chart.ts';
import { oldObjectsIn, type OldObject } from './old-objects.ts';

const LAYOUTS: readonly Layout[] = [
  terraform,
  blueprintsAddons,
  argoCd,
  applicationSet,
  flux,
  wrapperChart,
  helmfile,
  kustomize,
];

/** A release of the controller's chart, as it was when the checkout was scanned. */
export interface Install extends Release {
  /** Of the pin. */
  file: string;
  line: number;
  version: string | undefined;
  /** The CRD chart that goes with it. */
  crds: Release | undefined;
  /** With no CRD chart: a file that seems to bring the CRDs in another way. */
  otherCrds?: string;
}

export interface Inventory {
  checkout: Checkout;
  installs: Install[];
  reported: ReportedInstall[];
  oldObjects: OldObject[];
}

export async function scan(checkout: Checkout): Promise<Inventory> {
  const releases: Release[] = [];
  for (const layout of LAYOUTS) releases.push(...(await layout.find(checkout)));
  const controllers = releases.filter(({ chart }) => chart === CONTROLLER_CHART);
  const crdCharts = releases.filter(({ chart }) => chart !== CONTROLLER_CHART);
  const owners = new Map(
    crdCharts.map((crds) => [crds, best(controllers, (controller) => affinity(controller, crds))]),
  );
  const installs = controllers.map((release): Install => {
    const [crds] = best(
      crdCharts.filter((one) => owners.get(one)?.includes(release)),
      (one) => affinity(release, one),
    );
    const { file, line } = release.pin.place;
    const version = versionAt(release.pin);
    // A pattern of file names may also match a file that is named outright.
    const values = release.values.filter(
      (one, index, all) => !one.isOverlay || all.findIndex(({ id }) => id === one.id) === index,
    );
    return {
      ...release,
      values,
      file,
      line,
      version,
      crds,
      obstacle: release.obstacle ?? release.pin.obstacle ?? obstacleOfAge(version),
    };
  });
  for (const file of filesWithCrds(checkout)) {
    for (const install of installsFor(file, installs)) install.otherCrds ??= install.crds ? undefined : file;
  }
  for (const { declared, title } of crdCharts.filter((one) => !installs.some(({ crds }) => crds === one))) {
    const reason = `${title} is the CRD chart, but it belongs to no install that was found. Change its version by hand.`;
    checkout.noteUnread({ file: declared.file, line: declared.line, reason });
  }
  for (const { form, file, line, description } of releases.flatMap(({ values }) => values)) {
    if (form === 'unreadable') checkout.noteUnread({ file, line, reason: `Some values come from ${description}.` });
  }
  return {
    checkout,
    installs: installs.toSorted((a, b) => a.file.localeCompare(b.file) || a.line - b.line),
    reported: [...releases.flatMap(hiddenPins), ...reportedInstallsIn(checkout, new Set(releases.flatMap(filesOf)))],
    oldObjects: oldObjectsIn(checkout),
  };
}

function hiddenPins({ layout, chart, pin: { place } }: Release): ReportedInstall[] {
  return (place.tree.hiddenAt?.(place.path) ?? []).map(({ line, value }) => ({
    ...{ layout, file: place.file, line, version: exactVersion(String(value)) },
    reason: `line ${place.line} pins ${chart} under the same key, and only the last such line is edited`,
  }));
}

/** Copies of the CRDs, their published addresses, and modules that are named after them. */
function filesWithCrds(checkout: Checkout): string[] {
  const sign =
    /^ {2}name: (nodepools|provisioners)\.karpenter\.sh|^[^#\n]{0,300}karpenter\.sh_(nodepools|provisioners)\.yaml|^module "karpenter[-_]crds?"/m;
  const isInChart = /(^|\/)charts\/karpenter[^/]*\//;
  return checkout.mentioning.filter(
    (file) => !PROSE.test(file) && !isInChart.test(file) && sign.test(checkout.read(file)),
  );
}

function obstacleOfAge(version: string | undefined): string | undefined {
  if (version === undefined || rowOf(version) || semver.gt(version, OLDEST_RELEASE)) return undefined;
  return `${minorOf(version)} is older than ${OLDEST_RELEASE}, the oldest release that is known`;
}

function filesOf({ declared, pin, values, files = [] }: Release): string[] {
  return [declared.file, pin.place.file, ...values.map(({ file }) => file), ...files];
}

/** How surely a release of the CRD chart is the one for this controller. */
function affinity(controller: Release, crds: Release): number {
  const [own, other] = [controller.pin.place, crds.pin.place];
  return (
    (own.id === other.id ? 1e6 : 0) +
    (controller.declared.id === crds.declared.id ? 1e5 : 0) +
    closeness(own.file, other.file) +
    closeness(controller.declared.file, crds.declared.file) +
    (controller.environment === crds.environment ? 0.5 : 0) +
    (own.tree.id === other.tree.id ? 0.25 : 0)
  );
}

/** The installs that a file's pools are for: the nearest, or all that are equally near. */
export function installsFor(file: string, installs: readonly Install[]): Install[] {
  return best(installs, (install) => Math.max(closeness(file, install.file), closeness(file, install.declared.file)));
}

export function formatInstall({ file, line, title, environment }: Install): string {
  return `${title}${environment ? ` for ${environment}` : ''} (${file}:${line})`;
}
