// Whether the upgrade is the cause of an unready object, a failed launch or a drifted node. Pure.
import { SPLIT_FROM } from '../../karpenter/conversion/kubelet-move.ts';
import { NODE_CLASS } from '../../karpenter/names.ts';
import type { Claim, ConfigObject } from '../../observe/objects.ts';
import { formatObject, UNSEEN } from '../../observe/readiness.ts';
import type { Baseline, Comparison } from './baseline.ts';
import { classLabelOf, imagesOf, isPool, type ConfigChanges, type Image, type SpecPart } from './config-changes.ts';

/** A new release often needs new rights, and a slip in a pool or class seldom looks like a lack of them. */
export function isAboutRights(fault: string): boolean {
  return /unauthorized|not authorized to|AuthCheck|AccessDenied|denied/i.test(fault);
}

/** Why an object's fault is not the upgrade's; undefined when it may be. */
export function excuseForUnready(object: ConfigObject, fault: string, comparison: Comparison): string | undefined {
  const { baseline, changes } = comparison;
  const original = `${NODE_CLASS.kind} ${object.metadata.annotations[SPLIT_FROM]}`;
  if (baseline?.unready.some((label) => label === formatObject(object) || label === original))
    return 'was not ready before the hop';
  if (changes.isAdded(object)) return 'was added during the hop';
  // A class is waited for until the new controller has judged it, since that is when missing rights show.
  if (changes.isChanged(object) && !isAboutRights(fault) && !fault.endsWith(UNSEEN))
    return 'was changed during the hop';
  if (!isPool(object)) return undefined;
  // A class that is at fault is reported by itself.
  const nodeClass = changes.classOf(object);
  if (!nodeClass) return 'lost its class during the hop';
  return changes.isChanged(nodeClass) ? 'had its class changed during the hop' : undefined;
}

/** The pools that were failing to launch when the hop began, unless those very launches have succeeded since. */
export function poolsFailingBefore(baseline: Baseline | undefined, claims: Claim[]): Set<string> {
  const failed = new Set(baseline?.unlaunched);
  const remaining = Map.groupBy(
    claims.filter(({ name }) => failed.has(name)),
    ({ pool }) => pool,
  );
  const pools = [...(baseline?.failingPools ?? []), ...remaining.keys()];
  return new Set(pools.filter((pool) => !remaining.get(pool)?.every(({ providerId }) => providerId)));
}

/**
 * Returns a function that says why a claim's failed launch is not the upgrade's. `launchesElsewhere` is whether the
 * new controller is known to have launched any node.
 */
export function launchExcuses(
  claims: Claim[],
  { baseline, changes }: Comparison,
  launchesElsewhere: boolean,
): (claim: Claim) => string | undefined {
  const failingBefore = poolsFailingBefore(baseline, claims);
  const hadNodes = ({ metadata }: ConfigObject): boolean => baseline?.poolsWithNodes?.includes(metadata.name) ?? true;
  const isUnchanged = (object: ConfigObject | undefined): boolean => !object || !changes.isChanged(object);
  const workingPools = changes.objects.filter(
    (pool) => isPool(pool) && hadNodes(pool) && isUnchanged(changes.classOf(pool)),
  );
  const workingClasses = new Set(
    workingPools.filter((pool) => !changes.editsOf(pool).includes('nodeClass')).map(classLabelOf),
  );
  return ({ pool: name, launchFailure = '' }) => {
    if (failingBefore.has(name)) return 'could not launch before the hop either';
    const pool = changes.poolNamed(name);
    if (!pool) return 'was deleted during the hop';
    if (workingPools.includes(pool) && isUnchanged(pool)) return undefined;
    // These settings have never been seen to work, so the failure counts only if nothing else explains it.
    const isClassInDoubt = !workingClasses.has(classLabelOf(pool)) && !isAboutRights(launchFailure);
    return launchesElsewhere || isClassInDoubt ? 'had launched no node with its present settings' : undefined;
  };
}

/** The edits that make Karpenter give each reason for drift. A reason that is not here may come from any edit. */
const DRIFT_CAUSES: [reason: RegExp, pool: SpecPart[], nodeClass: SpecPart[]][] = [
  [/^(NodePool|Provisioner)/, ['template', 'nodeClass', 'kubelet'], []],
  [/^Requirements/, ['requirements'], []],
  [/^Node(Class|Template)/, ['nodeClass', 'kubelet'], ['settings', 'images', 'kubelet']],
  [/^AMI/, ['nodeClass'], ['images']],
  [/^Subnet/, ['nodeClass'], ['subnets']],
  [/^SecurityGroup/, ['nodeClass'], ['securityGroups']],
  [/^CapacityReservation/, ['nodeClass'], ['reservations']],
];

/** A drifted claim keeps its old hash when the way of hashing changes, and Karpenter then gives that as the reason. */
function mayHideFirstReason(drift: string, changes: ConfigChanges): boolean {
  if (drift.startsWith('NodePool')) return changes.rehashes('pool');
  return drift.startsWith('NodeClass') && changes.rehashes('class');
}

/** The claim would have drifted with no upgrade: by someone's edit, or by a new release of the image that it runs. */
export function wouldDriftAnyway(
  { pool: name, drift = '', imageId }: Claim,
  changes: ConfigChanges,
  isEditedForRun: (object: ConfigObject) => boolean,
): boolean {
  const pool = changes.poolNamed(name);
  if (!pool) return false;
  const nodeClass = changes.classOf(pool);
  const hidesReason = mayHideFirstReason(drift, changes);
  const [, ofPool, ofClass] = DRIFT_CAUSES.find(([reason]) => !hidesReason && reason.test(drift)) ?? [];
  const explains = (object: ConfigObject | undefined, parts: SpecPart[] | undefined): boolean =>
    object !== undefined &&
    !isEditedForRun(object) &&
    changes.editsOf(object).some((part) => parts?.includes(part) ?? true);
  // Only the new controller has seen a pool that was added, so there is nothing for it to disagree with.
  if (changes.isAdded(pool) || explains(pool, ofPool) || explains(nodeClass, ofClass)) return true;
  return (
    (hidesReason || drift.startsWith('AMI')) && nodeClass !== undefined && hasNewRelease(nodeClass, imageId, changes)
  );
}

/** For an image that the class had not resolved when the hop began, a new release of any of its images counts. */
function hasNewRelease(nodeClass: ConfigObject, imageId: string | undefined, changes: ConfigChanges): boolean {
  const before = changes.recordOf(nodeClass)?.images ?? [];
  const own = before.filter(({ id }) => id === imageId);
  const now = imagesOf(nodeClass).filter(({ id }) => !before.some((image) => image.id === id));
  return (own.length > 0 ? own : before).some((old) => now.some((image) => isLaterRelease(image, old)));
}

/** Names that differ only in versions, dates and commits. Another family or variant is the controller's own choice. */
function isLaterRelease(image: Image, old: Image): boolean {
  const seriesOf = ({ name }: Image): string =>
    name
      .split(/[-_ /]/)
      .filter((word) => !/^v?\d[\d.TZ]*$|^[0-9a-f]{7,}$/.test(word))
      .join('-');
  return seriesOf(image) === seriesOf(old) && image.name.localeCompare(old.name, 'en', { numeric: true }) > 0;
}
