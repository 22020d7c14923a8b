import semver from 'semver';
import { findingKind, type Finding } from '../../../api/finding.ts';
import type { AddonFacts, AddonVersion } from '../../../observe/eks.ts';

export const addonUnavailable = findingKind(
  'AddonUnavailable',
  'Risk',
  'EKS has no version of an installed add-on for a Kubernetes minor on the way.',
);
export const addonNeedsUpdate = findingKind(
  'AddonNeedsUpdate',
  'Warning',
  "An add-on's version does not fit a Kubernetes minor on the way. The finding names one that does.",
);

const KUBE_PROXY = 'kube-proxy';

export interface AddonUpdate {
  when: 'before' | 'after';
  version: string;
}

/** `v1.19.2-eksbuild.10` is a semantic version, whose builds sort by number. */
function compare(a: string, b: string): number {
  return semver.valid(a) && semver.valid(b) ? semver.compare(a, b) : a.localeCompare(b, 'en', { numeric: true });
}

function fitting({ available = [] }: AddonFacts, minor: number): AddonVersion[] {
  return available.filter(({ fits }) => fits.includes(`1.${minor}`));
}

function fits(addon: AddonFacts, minor: number): boolean {
  return fitting(addon, minor).some(({ version }) => version === addon.version);
}

/** EKS's default for that minor, or else the newest. */
function bestOf(versions: AddonVersion[], minor: number): string | undefined {
  const newestFirst = versions.toSorted((a, b) => compare(b.version, a.version));
  return (newestFirst.find(({ defaultFor }) => defaultFor.includes(`1.${minor}`)) ?? newestFirst[0])?.version;
}

/** What the add-on needs when the control plane goes to `minor` from the one before. */
export function addonUpdateFor(addon: AddonFacts, minor: number): AddonUpdate | undefined {
  const newer = fitting(addon, minor).filter(({ version }) => compare(version, addon.version) > 0);
  // kube-proxy follows the control plane's minor, and must never be ahead of it.
  if (addon.name === KUBE_PROXY) {
    const matching = newer.filter(({ version }) => semver.coerce(version)?.minor === minor);
    const version = semver.coerce(addon.version)?.minor === minor ? undefined : bestOf(matching, minor);
    return version === undefined ? undefined : { when: 'after', version };
  }
  if (fits(addon, minor)) return undefined;
  const forBoth = newer.filter(({ fits }) => fits.includes(`1.${minor - 1}`));
  const version = bestOf(forBoth.length > 0 ? forBoth : newer, minor);
  return version === undefined ? undefined : { when: forBoth.length > 0 ? 'before' : 'after', version };
}

/** Follows each add-on through the minors, as if every update named on the way had been made. */
export function addonFindings(addons: AddonFacts[], minors: number[]): Finding[] {
  return addons.filter(({ available }) => available).flatMap((addon) => findingsAlong(addon, minors));
}

function findingsAlong(installed: AddonFacts, minors: number[]): Finding[] {
  const { name } = installed;
  const misfit = minors.find((minor) => !fits(installed, minor));
  if (misfit === undefined) return [];
  const lacking = minors.find((minor) => fitting(installed, minor).length === 0);
  if (lacking !== undefined) {
    const message = `EKS has no version of the add-on ${name} for Kubernetes 1.${lacking}. It runs ${installed.version}.`;
    return [
      addonUnavailable.found({ message, remedy: 'Wait until its publisher releases one, or remove the add-on.' }),
    ];
  }
  let addon = installed;
  const updates = minors.flatMap((minor) => {
    const update = addonUpdateFor(addon, minor);
    if (!update) return [];
    addon = { ...addon, version: update.version };
    return [`to ${update.version} ${update.when} the control plane goes to 1.${minor}`];
  });
  const message = `The add-on ${name} runs ${installed.version}, which EKS does not list for Kubernetes 1.${misfit}.`;
  const remedy =
    updates.length > 0
      ? `Update it ${updates.join(', then ')}.`
      : `EKS lists only older versions for 1.${misfit}. Ask its publisher whether this one works there.`;
  return [addonNeedsUpdate.found({ message, remedy })];
}
