import { findingKind, type Finding, type FindingKind } from '../../../api/finding.ts';
import { parseImage, versionOfImage } from '../../../karpenter/image.ts';
import { controllerShapeIn } from '../../../karpenter/rendered-controller.ts';
import { CLASS_KEYS } from '../../../karpenter/values/data/settings.ts';
import { translateValues, type ValueNote, type ValueNoteKind } from '../../../karpenter/values/index.ts';
import { isObject, valueAt } from '../../../lib/json.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { HopSources } from '../../../observe/sources.ts';
import type { PlanContext } from '../../check.ts';

export const valueIgnored = findingKind(
  'ValueIgnored',
  'Warning',
  'A Helm value has no effect on a chart of the route.',
);
export const valueDropped = findingKind(
  'ValueDropped',
  'Warning',
  'A Helm value is in force now, and a later chart has none like it.',
);
export const valueNeedsReview = findingKind(
  'ValueNeedsReview',
  'Warning',
  'A Helm value is carried over as it is, but is unlikely to do what you intend.',
);
export const imageChanged = findingKind(
  'ImageChanged',
  'Warning',
  "The values pin the controller's image, or take it from a registry of your own.",
);
export const identityChanges = findingKind(
  'IdentityChanges',
  'Risk',
  "The controller assumes a second IAM role now. From 1.0 it cannot, and acts as its service account's own role.",
);

const KINDS: Partial<Record<ValueNoteKind, [FindingKind, string]>> = {
  ignored: [valueIgnored, 'Correct the key, or remove it from your values.'],
  dropped: [valueDropped, 'Check that you can do without it.'],
  'moves-to-class': [valueDropped, 'Do so before that hop, or new nodes will differ from the present ones.'],
  review: [valueNeedsReview, 'Correct it in the release, or override it in spec.karpenter.values.'],
  image: [imageChanged, 'If you pull from a registry of your own, copy the image of every hop there first.'],
};
const IDENTITY_REMEDY =
  "Give the service account's role the rights of the assumed one, and remove the value, before that hop.";

export function checkValueNotes({ cluster, sources, spec, route }: PlanContext): Finding[] {
  // Overrides are merged after the translation, which therefore never sees them.
  const overrides = translateValues({ from: route.target, to: route.target, values: spec.karpenter.values }).notes;
  const notesOf = ({ version, notes }: HopSources): ValueNote[] =>
    version === route.target ? [...notes, ...overrides.filter(({ kind }) => kind === 'ignored')] : notes;
  const told = new Set<string>();
  return sources.hops.flatMap((hop) => {
    const fresh = notesOf(hop).filter((note) => !told.has(identityOf(note)) && isStillToDo(note, hop, cluster));
    for (const note of fresh) told.add(identityOf(note));
    const unique = new Map(fresh.map((note) => [note.message, note]));
    return [...unique.values()].flatMap((note) => findingOf(note, hop.version) ?? []);
  });
}

const identityOf = ({ kind, key }: ValueNote): string => `${kind} ${key}`;

function findingOf({ kind, key, message }: ValueNote, hop: string): Finding | undefined {
  if (kind === 'dropped' && key.endsWith('.assumeRoleARN'))
    return identityChanges.found({ hop, message, remedy: IDENTITY_REMEDY });
  // The drift check says what that gate's end means for these nodes.
  const known = /\.drift(Enabled)?$/.test(key) && kind === 'dropped' ? undefined : KINDS[kind];
  return known?.[0].found({ hop, message, remedy: known[1] });
}

/** Converting the alpha objects moves these settings, so only pools and classes made without them are at stake. */
function isStillToDo({ kind, key }: ValueNote, { valuesBefore }: HopSources, { classes, pools }: Cluster): boolean {
  if (kind !== 'moves-to-class') return true;
  if (key === CLASS_KEYS.eniLimitedPodDensity)
    return pools.some(({ spec }) => valueAt(spec, ['template', 'spec', 'kubelet', 'maxPods']) === undefined);
  const tags = key === CLASS_KEYS.tags ? valueAt(valuesBefore, key.split('.')) : undefined;
  const names = Object.keys(isObject(tags) ? tags : {});
  return classes.some(({ spec }) => names.some((name) => valueAt(spec, ['tags', name]) === undefined));
}

export const imagePinned = findingKind(
  'ImagePinned',
  'Blocker',
  "A hop's values pin an image that is not that hop's release, so the old controller would run with the new CRDs.",
);

/** The release's own pins are translated away, so what remains comes from the resource or from a mirror's chart. */
export function checkImage({ cluster: { install }, sources }: PlanContext): Finding[] {
  const runningDigest = parseImage(controllerShapeIn([install.deployment.raw])?.image ?? '').digest;
  return sources.hops.flatMap(({ version, manifest }) => {
    const image = controllerShapeIn(manifest)?.image;
    if (image === undefined) return [];
    const keepsDigest = runningDigest !== '' && parseImage(image).digest === runningDigest;
    const held = keepsDigest ? install.declaredVersion : versionOfImage(image);
    return imagePinned.foundIf(held !== version, {
      hop: version,
      message: `With its values, the chart of ${version} renders an image that is not ${version}. A digest wins over a tag.`,
      remedy:
        'Remove controller.image.tag and controller.image.digest from spec.karpenter.values, or give those of that release.',
    });
  });
}

export const clusterNameUnknown = findingKind(
  'ClusterNameUnknown',
  'Blocker',
  "The cluster's name is not among Karpenter's literal settings, so its role and stack cannot be found.",
);

export function checkClusterName({ aws, cluster: { install }, route }: PlanContext): Finding[] {
  return clusterNameUnknown.foundIf(!aws && route.hops.length > 0, {
    message: `Deployment ${install.namespace}/${install.fullName} does not give the cluster's name as a literal value.`,
    remedy: 'Set spec.aws.clusterName.',
  });
}
