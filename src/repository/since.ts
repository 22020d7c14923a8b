import semver from 'semver';
import { CRD_CHART } from '../karpenter/names.ts';
import { chartVersionOf, hasConversionWebhook, mayExist, minorOf, reasonToAvoid } from '../karpenter/releases.ts';
import { obstacleToGoingBack, reasonToStop, routeBetween } from '../karpenter/routes.ts';
import { valuesForHop } from '../karpenter/hop-values.ts';
import { editsBetween } from '../karpenter/owners/edits.ts';
import { keyOf } from '../karpenter/values/tree.ts';
import { valueAt } from '../lib/json.ts';
import { best, closeness } from './checkout.ts';
import { versionAt } from './layout.ts';
import { isGoneIn } from './old-objects.ts';
import { installsFor, type Install, type Inventory } from './scan.ts';
import { mergedValues, stackOf, withoutComputedSections } from './values.ts';

export interface GateFinding {
  code:
    | 'SkipsStop'
    | 'NoWayBack'
    | 'PatchToAvoid'
    | 'NoSuchRelease'
    | 'CrdsLeftBehind'
    | 'PoolsLeftBehind'
    | 'ValuesLeftBehind'
    | 'VersionUnknown'
    | 'InstallGone';
  severity: 'Blocker' | 'Warning';
  file: string;
  line: number;
  message: string;
}

export interface VersionChange {
  file: string;
  line: number;
  from: string | undefined;
  to: string | undefined;
}

export interface Comparison {
  changes: VersionChange[];
  findings: GateFinding[];
}

type Pinned = Pick<Install, 'file' | 'line' | 'version' | 'layout'>;
type Fault = Pick<GateFinding, 'code' | 'message'> & Partial<GateFinding>;

/** Judges what changed between two states of a checkout. What was wrong before, and is no worse, passes. */
export function compare(before: Inventory, after: Inventory, options: { crdsElsewhere?: boolean }): Comparison {
  const installs = paired(before.installs, after.installs, likeness);
  const reported = paired(before.reported, after.reported, (a, b) => (a.file === b.file ? 1 : -Infinity));
  const pairs: [Pinned, Pinned][] = [...installs, ...reported];
  const moved = pairs.filter(([old, next]) => old.version !== next.version);
  const at = ({ file, line }: Pinned, faults: Fault[]): GateFinding[] =>
    faults.map((fault) => ({ severity: 'Blocker', file, line, ...fault }));
  const added = after.installs.filter((install) => !installs.some(([, next]) => next === install));
  const gone = before.installs.filter((install) => !installs.some(([old]) => old === install));
  const findings = [
    ...moved.flatMap(([old, next]) => at(next, faultsOfMove(old.version, next.version))),
    ...added.flatMap((install) => at(install, faultsOfRelease(install.version))),
    ...installs.flatMap(([old, next]) =>
      at(next, [...faultsOfCrds(old, next, options.crdsElsewhere), ...faultsOfValues(old, next)]),
    ),
    ...poolsLeftBehind(before, after, installs),
    ...gone.flatMap((install) =>
      at(install, [
        {
          code: 'InstallGone',
          severity: 'Warning',
          message: `${install.title} is no longer found, so it was not checked.`,
        },
      ]),
    ),
  ];
  return {
    changes: moved.map(([old, { file, line, version }]) => ({ file, line, from: old.version, to: version })),
    findings,
  };
}

/** Each install of the present with what it was, also when its file has moved or its pin was split off another. */
function paired<T>(before: T[], after: T[], scoreOf: (old: T, next: T) => number): [T, T][] {
  const claims = after.flatMap((next) => before.map((old) => ({ old, next, score: scoreOf(old, next) })));
  const pairs: [T, T][] = [];
  for (const { old, next } of claims.filter(({ score }) => score > -Infinity).sort((a, b) => b.score - a.score)) {
    if (!pairs.some((pair) => pair[0] === old || pair[1] === next)) pairs.push([old, next]);
  }
  const split = after.filter((next) => !pairs.some((pair) => pair[1] === next));
  return [
    ...pairs,
    ...split.flatMap((next) =>
      best(
        before.filter((old) => scoreOf(old, next) >= SAME_DECLARATION),
        (old) => scoreOf(old, next),
      )
        .slice(0, 1)
        .map((old): [T, T] => [old, next]),
    ),
  ];
}

const SAME_DECLARATION = 1e7;

function likeness(old: Install, next: Install): number {
  const isSame = old.declared.file === next.declared.file && old.title === next.title;
  return (
    (isSame ? SAME_DECLARATION : 0) +
    (old.file === next.file ? 1e6 : 0) +
    (old.environment === next.environment ? 1e5 : 0) +
    (old.pin.place.id === next.pin.place.id ? 1e4 : 0) +
    closeness(old.file, next.file) +
    (old.version === next.version ? 0.5 : 0)
  );
}

function faultsOfRelease(version: string | undefined): Fault[] {
  if (version === undefined) return [];
  if (!mayExist(version))
    return [{ code: 'NoSuchRelease', message: `${version} is not a release that is known. Check the version.` }];
  const reason = reasonToAvoid(version);
  return reason
    ? [
        {
          code: 'PatchToAvoid',
          message: `${version} is a patch to avoid: ${reason}. Run \`edit --to ${minorOf(version)}\` for a sound one.`,
        },
      ]
    : [];
}

function faultsOfMove(from: string | undefined, to: string | undefined): Fault[] {
  if (from === undefined || to === undefined) {
    const message = `The ${to ? 'earlier' : 'new'} version is not an exact release, so the route was not checked.`;
    return [{ code: 'VersionUnknown', severity: 'Warning', message }, ...faultsOfRelease(to)];
  }
  const obstacle = semver.lt(to, from) && obstacleToGoingBack(from, to);
  if (obstacle) return [{ code: 'NoWayBack', message: `There is no way back from ${from} to ${to}: ${obstacle}.` }];
  const route = routeBetween(from, to);
  const [stop = to] = route;
  const message = `Going from ${from} to ${to} skips ${stop}: ${reasonToStop(stop)}. The route is ${[from, ...route].join(' → ')}. Undo this change, and run \`edit --to ${stop}\`.`;
  return [...(route.length > 1 ? [{ code: 'SkipsStop' as const, message }] : []), ...faultsOfRelease(to)];
}

function faultsOfCrds(old: Install, next: Install, areElsewhere = false): Fault[] {
  const [from, to] = [old.version, next.version];
  if (!from || !to) return [];
  if (next.crds) return faultsOfCrdChart(old, next, to);
  const needsOthers = minorOf(from) !== minorOf(to) || hasConversionWebhook(from) !== hasConversionWebhook(to);
  if (!needsOthers || areElsewhere || next.appliesCrds) return [];
  if (next.otherCrds) {
    const message = `The CRDs seem to come from ${next.otherCrds}, whose version is not known. Check that they are those of ${to}.`;
    return [{ code: 'CrdsLeftBehind', severity: 'Warning', message }];
  }
  const message = `The controller goes to ${to}, and nothing here upgrades its CRDs, since Helm installs a chart's crds/ folder only once. Run \`edit --from ${from} --to ${to}\` to add the chart ${CRD_CHART}. If they are kept in another place, pass --crds-elsewhere.`;
  return [{ code: 'CrdsLeftBehind', message }];
}

/** The CRDs may be one hop ahead, since a run asks for them in a commit of their own. */
function faultsOfCrdChart(old: Install, next: Install, controller: string): Fault[] {
  const [was, now] = [old.crds && versionAt(old.crds.pin), next.crds && versionAt(next.crds.pin)];
  if (!next.crds || !now || now === controller || (was === now && old.version === controller)) return [];
  const { file, line } = next.crds.pin.place;
  if (semver.gt(now, controller)) return faultsOfMove(controller, now).map((fault) => ({ ...fault, file, line }));
  const message = `The chart ${CRD_CHART} is at ${now}, and the controller at ${controller}. Set it to ${chartVersionOf(controller)} too.`;
  return [{ code: 'CrdsLeftBehind', file, line, message }];
}

function faultsOfValues(old: Install, next: Install): Fault[] {
  const [from, to] = [old.version, next.version];
  if (!from || !to || from === to || !mayExist(from)) return [];
  const { values } = withoutComputedSections(mergedValues(stackOf(old.values)));
  const present = mergedValues(stackOf(next.values));
  const missing = editsBetween(values, valuesForHop({ from, to, values, overrides: {} }).values)
    .filter(({ path, value }) => value !== undefined && valueAt(present, path) === undefined)
    .map(({ path }) => keyOf(path));
  const message = `To behave on ${to} as it did on ${from}, the install needs these values: ${missing.join(', ')}. Run \`edit --from ${from} --to ${to}\` to write them.`;
  return missing.length > 0 ? [{ code: 'ValuesLeftBehind', severity: 'Warning', message }] : [];
}

function poolsLeftBehind(before: Inventory, after: Inventory, pairs: [Install, Install][]): GateFinding[] {
  return after.oldObjects.flatMap((object) => {
    const { file, line, kind, apiVersion } = object;
    const count = ({ oldObjects }: Inventory): number =>
      oldObjects.filter((one) => one.file === file && one.apiVersion === apiVersion).length;
    const isNew = count(after) > count(before);
    const install = installsFor(file, after.installs).find((one) => {
      const was = pairs.find(([, next]) => next === one)?.[0].version;
      return one.version && isGoneIn(object, one.version) && (isNew || (was && !isGoneIn(object, was)));
    });
    const message = `This ${kind} is still ${apiVersion}, which Karpenter ${install?.version} does not have. Convert it with \`edit --to ${install?.version}\` or \`convert\`.`;
    return install ? [{ code: 'PoolsLeftBehind', severity: 'Blocker', file, line, message }] : [];
  });
}
