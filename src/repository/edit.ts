import { posix } from 'node:path';
import { Refusal } from '../api/problem.ts';
import type { ConvertOptions } from '../karpenter/conversion/index.ts';
import type { HopPart } from '../karpenter/hops.ts';
import { CRD_CHART } from '../karpenter/names.ts';
import {
  chartVersionOf,
  eraOf,
  hasConversionWebhook,
  hasReached,
  minorOf,
  reasonToAvoid,
} from '../karpenter/releases.ts';
import type { ValueNote } from '../karpenter/values/index.ts';
import { applyChange } from './apply.ts';
import { changeForHop, refuseSeveralHops, type HopChange } from './change.ts';
import { unmask } from './masks.ts';
import { convertPools, type PoolTiming } from './pools.ts';
import { formatInstall, type Install, type Inventory } from './scan.ts';

export interface HopRequest {
  to: string;
  /** The release that runs, where the pin does not say, or has been moved already. */
  from?: string;
  /** A folder, a file, or `file:line`. */
  path?: string;
  pools: PoolTiming;
  /** The CRDs are kept outside this checkout, so no chart is added. */
  crdsElsewhere?: boolean;
  identity?: Pick<ConvertOptions, 'role' | 'instanceProfile' | 'profileRoles'>;
}

export interface EditResult {
  installs: Install[];
  from: string;
  /** What was done to the values and pools, and why. */
  notes: string[];
  /** What a person must still do, or check. */
  remaining: string[];
}

const NEEDS_ACTION: readonly ValueNote['kind'][] = ['image', 'dropped', 'moves-to-class', 'required', 'review'];

/** Edits the checkout's memory for one hop. Throws a Refusal if nothing should be written. */
export async function editForHop(inventory: Inventory, request: HopRequest): Promise<EditResult> {
  const { to } = request;
  const installs = chooseInstall(inventory, request.path);
  const [install] = installs;
  const from = request.from ?? install.version;
  if (from === undefined) throw unknownVersion(install);
  refuseSeveralHops(install, from, to);
  const hops = installs.map((one) => ({ one, hop: changeForHop(one, from, to) }));
  const pools = await convertPools(inventory, installs, { ...request, from });
  const remaining = hops.flatMap(({ one, hop }) => {
    if (request.crdsElsewhere) delete hop.change.crds?.ifMissing;
    const applied = applyChange(inventory, one, hop.change);
    if (from === to) return applied.remaining;
    return [
      ...applied.remaining,
      ...unreadValues(one, hop, from, to),
      ...unknownService(one, to),
      ...(applied.addedCrdChart ? [adoption(one)] : []),
    ];
  });
  const all = hops.flatMap(({ hop }) => hop.notes);
  const notes = all.filter(({ kind }) => !NEEDS_ACTION.includes(kind)).map(({ message }) => message);
  remaining.push(
    ...all.filter(({ kind }) => NEEDS_ACTION.includes(kind)).map(({ message }) => `In the values, ${message}`),
  );
  const advice =
    from === to ? [] : [...filesNotRead(inventory), ...hops.flatMap(({ hop }) => adviceOnHop(hop, from, to))];
  return {
    installs,
    from,
    notes: [...new Set([...notes, ...pools.notes])].map(unmask),
    remaining: [
      ...new Set([...remaining, ...pools.remaining, ...reportedInstallsNear(inventory, from, to), ...advice]),
    ].map(unmask),
  };
}

/** Releases that share one pin can only move together. */
export function chooseInstall({ installs, reported }: Inventory, path: string | undefined): [Install, ...Install[]] {
  const chosen = installsAt(installs, path);
  const [first] = chosen;
  const listed = (some: Install[]): string =>
    some
      .map(
        (one) =>
          `\n  --path ${one.file}:${one.line}  ${one.version ?? 'no exact version'}  ${one.title}${one.environment ? ` for ${one.environment}` : ''}`,
      )
      .join('');
  if (!first) {
    const others = reported
      .filter(({ file }) => isUnder(file, path ?? '.'))
      .map(({ file, line, reason }) => `\n  ${file}:${line} has to be changed by hand, because ${reason}.`);
    const where = path === undefined ? 'in this checkout' : `under ${path}`;
    const hint =
      installs.length > 0 ? ` Choose one of these:${listed(installs)}` : ' `scan` lists what could not be read.';
    throw new Refusal(`No install of Karpenter that can be edited was found ${where}.${hint}${others.join('')}`);
  }
  if (chosen.some(({ pin }) => pin.place.id !== first.pin.place.id)) {
    throw new Refusal(
      `There are ${chosen.length} installs. Choose one, by its folder, its file or its line:${listed(chosen)}`,
    );
  }
  const together = installs.filter(({ pin }) => pin.place.id === first.pin.place.id && pin !== first.pin);
  const stuck = [first, ...together].find(({ obstacle }) => obstacle);
  if (!stuck) return [first, ...together];
  throw new Refusal(
    `${formatInstall(stuck)} cannot be edited, because ${stuck.obstacle}. Change it by hand, one hop at a time. \`plan --from\` gives the route, \`convert-values\` the values, and \`convert\` the pools.`,
  );
}

/** By where the pin is, and failing that by any file of the install. */
function installsAt(installs: Install[], path: string | undefined): Install[] {
  if (path === undefined) return installs;
  const pinned = installs.filter(({ file, line }) => isUnder(file, path) || isUnder(`${file}:${line}`, path));
  return pinned.length > 0
    ? pinned
    : installs.filter((install) => [install.declared, ...install.values].some(({ file }) => isUnder(file, path)));
}

export function isUnder(file: string, path: string): boolean {
  const folder = posix.join(path, '.').replace(/\/$/, '');
  return folder === '.' || `${file}/`.startsWith(`${folder}/`);
}

function unknownVersion(install: Install): Refusal {
  const { text } = install.pin.place;
  const cause = text === undefined ? 'pins no version' : `allows a range of versions, ${text}`;
  return new Refusal(
    `${formatInstall(install)} ${cause}. Give the release that runs now with --from, and it will be pinned.`,
  );
}

function unreadValues({ values, declared }: Install, { computed }: HopChange, from: string, to: string): string[] {
  const remedy = `Put those values through \`convert-values --from ${from} --to ${to}\`, and check that none of them is now overridden.`;
  return [
    ...values.flatMap(({ form, file, line, description }) =>
      form === 'unreadable'
        ? [`${file}:${line}: Some values come from ${description}, and were not read. ${remedy}`]
        : [],
    ),
    ...computed.map((key) => `${String(declared)}: The values under ${key} are computed, and were not read. ${remedy}`),
  ];
}

function unknownService({ declared, releaseName }: Install, to: string): string[] {
  const advice = `The name of this release is not written here, and is taken to be karpenter. If Karpenter's Service has another name, set it as webhook.serviceName of the chart ${CRD_CHART}, or pools cannot be read.`;
  return releaseName === undefined && hasConversionWebhook(to) ? [`${String(declared)}: ${advice}`] : [];
}

function filesNotRead({ checkout }: Inventory): string[] {
  const { skipped } = checkout;
  const named =
    skipped
      .slice(0, 3)
      .map(({ file }) => file)
      .join(', ') + (skipped.length > 3 ? ' and others' : '');
  const advice = 'If they hold pools or values of this install, change those by hand. `scan` gives the reasons.';
  return skipped.length > 0 ? [`These were not read: ${named}. ${advice}`] : [];
}

function adoption({ layout, namespace = '<its namespace>' }: Install): string {
  const lead = `The chart ${CRD_CHART} was added. Never uninstall it or delete a CRD: that deletes every node.`;
  if (/^(argocd|applicationset)$/.test(layout)) return `${lead} The Argo CD project must allow that chart.`;
  if (layout === 'kustomize') return lead;
  const release = layout === 'wrapper-chart' ? '<the release of your chart>' : CRD_CHART;
  return (
    `${lead} Before Helm installs it, each of Karpenter's CRDs needs the label app.kubernetes.io/managed-by=Helm, and the annotations ` +
    `meta.helm.sh/release-name=${release} and meta.helm.sh/release-namespace=${namespace}.`
  );
}

const PARTS: Record<HopPart, string> = {
  controller: 'the controller',
  crds: 'the CRDs',
  'crds-without-conversion': 'the CRDs with webhook.enabled set to false',
};

function adviceOnHop({ order }: HopChange, from: string, to: string): string[] {
  const avoid = reasonToAvoid(to);
  const needsOrder = hasConversionWebhook(to) || minorOf(from) !== minorOf(to);
  const crossesEra = eraOf(from) !== eraOf(to) && hasReached(to, 'alpha+beta');
  const plan = `\`plan --to ${to}\``;
  return [
    ...(avoid ? [`${to} is a patch to avoid: ${avoid}. Prefer --to ${minorOf(to)}.`] : []),
    ...(needsOrder ? [`Apply in this order: ${order.map((part) => PARTS[part]).join(', then ')}.`] : []),
    ...(minorOf(from) !== minorOf(to)
      ? [
          `IAM was not edited. Run ${plan} against the cluster to see which rights ${to} lacks, and which nodes it would replace.`,
        ]
      : []),
    ...(crossesEra
      ? [
          `This hop changes Karpenter's API, and needs work in the cluster too. Run \`start --to ${to}\` first, and merge when it waits for this change.`,
        ]
      : []),
  ];
}

function reportedInstallsNear({ reported }: Inventory, from: string, to: string): string[] {
  return reported
    .filter(({ version }) => from !== to && version === from)
    .map(
      ({ file, line, reason }) =>
        `${file}:${line}: This names ${from} too, and was not edited, because ${reason}. If it is for the same cluster, change it to ${chartVersionOf(to)}.`,
    );
}
