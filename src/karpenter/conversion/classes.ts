import { valueAt, type JsonObject } from '../../lib/json.ts';
import { amountOf } from '../../lib/units.ts';
import { REGISTRATION_TAINT } from '../names.ts';
import { withoutKeys } from './metadata.ts';
import { hasVariable } from './names.ts';
import { PATCH_HINT, withoutNulls, type BetaClassSpec, type NodeTemplateSpec } from './schemas.ts';
import type { ConvertOptions, Notes, Path } from './types.ts';

/** What EC2 assumed for the fields that an alpha `metadataOptions` left out. Later CRDs fill in other values. */
const EC2_METADATA_DEFAULTS = { httpPutResponseHopLimit: 1, httpTokens: 'optional' };

interface Context {
  /** Where the template's fields are in the input: its own spec, or a Provisioner's `provider`. */
  path: Path;
  options: ConvertOptions;
  notes: Notes;
}

/** An AWSNodeTemplate, or a Provisioner's inline provider, as a v1beta1 class. */
export function nodeTemplateToBeta(template: NodeTemplateSpec, context: Context): BetaClassSpec | undefined {
  const { path, notes } = context;
  const { apiVersion, kind, amiSelector, subnetSelector, securityGroupSelector, launchTemplate, ...rest } = template;
  if (launchTemplate) {
    notes.refuse(
      [...path, 'launchTemplate'],
      `it uses the launch template ${launchTemplate}, and an EC2NodeClass cannot. Copy that template's image, user ` +
        'data, security groups, instance profile and disks into amiSelector, userData, securityGroupSelector, ' +
        'instanceProfile and blockDeviceMappings, and remove launchTemplate.',
    );
    return undefined;
  }
  const terms = (field: string, selector: Record<string, string> = {}): BetaClassSpec['subnetSelectorTerms'] => {
    if (Object.keys(selector).length > 0) return selectorTerms(selector, [...path, field], notes);
    notes.refuse(path, `${[...path, field].join('.')} is missing. Add it. ${PATCH_HINT}`);
    return [];
  };
  const selectsImages = Object.keys(amiSelector ?? {}).length > 0;
  if (selectsImages) {
    notes.warn(
      [...path, 'amiSelector'],
      "an AMI's tags, such as karpenter.k8s.aws/instance-family, no longer act as requirements. If yours have such " +
        'tags, give each AMI its own class, and a NodePool with those requirements.',
    );
  }
  return {
    amiFamily: 'AL2',
    amiSelectorTerms: selectsImages ? terms('amiSelector', amiSelector) : undefined,
    subnetSelectorTerms: terms('subnetSelector', subnetSelector),
    securityGroupSelectorTerms: terms('securityGroupSelector', securityGroupSelector),
    ...rest,
    ...identityOf(template, context),
    metadataOptions: metadataOptionsOf(template, context),
  };
}

function identityOf(template: NodeTemplateSpec, context: Context): Pick<BetaClassSpec, 'role' | 'instanceProfile'> {
  const { path, options, notes } = context;
  const { role, instanceProfile } = template.instanceProfile
    ? { ...template, role: undefined }
    : givenIdentity(options);
  if (!instanceProfile) return { role, instanceProfile: undefined };
  const swapped = valueAt(options.profileRoles, [instanceProfile]);
  if (typeof swapped === 'string') return { role: swapped, instanceProfile: undefined };
  if (instanceProfile.startsWith('KarpenterNodeInstanceProfile-')) {
    notes.warn(
      [...path, 'instanceProfile'],
      `Karpenter's CloudFormation stack deletes the instance profile ${instanceProfile} from 0.32 on. If the stack ` +
        `made it, pass --profile-role ${instanceProfile}=${instanceProfile.replace('InstanceProfile', 'Role')}.`,
    );
  }
  return { instanceProfile };
}

/** The identity for a class that names none. */
function givenIdentity(options: ConvertOptions): Pick<BetaClassSpec, 'role' | 'instanceProfile'> {
  if (options.role) return { role: options.role };
  return { instanceProfile: options.instanceProfile || options.classSettings?.defaultInstanceProfile || undefined };
}

function metadataOptionsOf(template: NodeTemplateSpec, { path, notes }: Context): BetaClassSpec['metadataOptions'] {
  const given = template.metadataOptions;
  if (!given) return undefined;
  const implied = Object.entries(EC2_METADATA_DEFAULTS).filter(([key]) => !Object.hasOwn(given, key));
  for (const [key, value] of implied) {
    notes.warn(
      [...path, 'metadataOptions'],
      `metadataOptions.${key} is written as ${value}, EC2's own default, which applied until now. ` +
        'Change it if your account or image sets another IMDS default.',
    );
  }
  return { ...given, ...Object.fromEntries(implied) };
}

interface Term {
  id?: string;
  name?: string;
  owner?: string;
  tags?: Record<string, string>;
}

const MAX_TERMS = 30;
const ID_KEYS = ['aws-ids', 'aws::ids'];
const AMI_FIELDS = new Map([
  ['aws::name', 'name'],
  ['aws::owners', 'owner'],
]);

/** An alpha selector matches any value of every key, and a list of terms any term: one term for each combination. */
function selectorTerms(selector: Record<string, string>, path: Path, notes: Notes): Term[] {
  const field = path.join('.');
  const choices = choicesOf(selector, path, notes);
  const count = choices.reduce((product, [, values]) => product * values.length, 1);
  if (count === 0 || count > MAX_TERMS) {
    const cause = count === 0 ? 'has an empty value' : `needs ${count} terms, and a class takes ${MAX_TERMS}`;
    notes.refuse(path, `${field} ${cause}. Give the resources one common tag, and select on that.`);
    return [];
  }
  if (choices.length === 1 && choices[0]?.[0] === 'aws::owners') {
    notes.refuse(path, `${field} names only owners, which a term may not. Add aws::name or a tag.`);
  }
  const fields = path.at(-1) === 'amiSelector' ? AMI_FIELDS : new Map<string, string>();
  const extend = (term: Term, key: string, value: string): Term => {
    const own = ID_KEYS.includes(key) ? 'id' : fields.get(key);
    return own ? { ...term, [own]: value } : { ...term, tags: { ...term.tags, [key]: value } };
  };
  return choices.reduce<Term[]>(
    (terms, [key, values]) => terms.flatMap((term) => values.map((value) => extend(term, key, value))),
    [{}],
  );
}

function choicesOf(selector: Record<string, string>, path: Path, notes: Notes): [string, string[]][] {
  const keys = Object.keys(selector).sort();
  const idKey = keys.findLast((key) => ID_KEYS.includes(key));
  if (idKey && keys.length > 1) {
    notes.warn(path, `${path.join('.')} keeps only its ids: a term with an id may have nothing else.`);
  }
  if (idKey && hasVariable(selector[idKey] ?? '')) {
    notes.warn(path, `${path.join('.')} takes its ids from a variable. Each term holds one id, never a comma list.`);
  }
  return (idKey ? [idKey] : keys).map((key) => {
    const values = (selector[key] ?? '').split(',').map((value) => value.trim());
    return [key, [...new Set(values)].filter(Boolean)];
  });
}

const RESERVED_TAGS =
  /^(kubernetes\.io\/cluster.*|eks:eks-cluster-name|karpenter\.sh\/(provisioner-name|managed-by|nodepool|nodeclaim)|karpenter\.k8s\.aws\/ec2nodeclass)$/;
/** Karpenter's own converter wrote this for every role. */
const ROLE_PLACEHOLDER = '$KARPENTER_NODE_ROLE';

/** A v1beta1 class that needs no global setting and that every later CRD takes. */
export function settleBetaClass(given: BetaClassSpec, options: ConvertOptions, notes: Notes): BetaClassSpec {
  const spec = withoutNulls(given);
  settleIdentity(spec, options, notes);
  settleTags(spec, options, notes);
  settleVolumes(spec, notes);
  if (spec.amiFamily === 'Custom' && !spec.amiSelectorTerms?.length) {
    notes.refuse(['spec', 'amiFamily'], 'amiFamily is Custom, and no AMI is selected. Add a selector for your image.');
  }
  return spec;
}

function settleIdentity(spec: BetaClassSpec, options: ConvertOptions, notes: Notes): void {
  if (spec.role && spec.instanceProfile) {
    notes.refuse(['spec', 'role'], 'it has both role and instanceProfile, and a class takes one. Remove the other.');
  }
  if (spec.instanceProfile || (spec.role && spec.role !== ROLE_PLACEHOLDER)) return;
  const { role, instanceProfile } = givenIdentity(options);
  if (role ?? instanceProfile) Object.assign(spec, { role, instanceProfile });
  else if (spec.role) notes.warn(['spec', 'role'], `role is still ${ROLE_PLACEHOLDER}. Pass --role to fill it in.`);
  else {
    notes.refuse(
      ['spec'],
      "it names no role or instance profile, so its nodes used the controller's defaultInstanceProfile. " +
        (options.identityRemedy ?? 'Pass --role NAME or --instance-profile NAME.'),
    );
  }
}

function settleTags(spec: BetaClassSpec, options: ConvertOptions, notes: Notes): void {
  const tags = { ...options.classSettings?.tags, ...spec.tags };
  if (Object.keys(tags).length === 0) return;
  for (const key of Object.keys(tags).filter((key) => RESERVED_TAGS.test(key))) {
    notes.warn(
      ['spec', 'tags', key],
      `the tag ${key} is dropped: Karpenter reserves it, and rejects a class that sets it.`,
    );
  }
  const kept = withoutKeys(tags, RESERVED_TAGS);
  spec.tags = Object.keys(kept).length > 0 ? kept : undefined;
}

function settleVolumes(spec: BetaClassSpec, notes: Notes): void {
  spec.blockDeviceMappings?.forEach(({ ebs }, index) => {
    if (ebs?.volumeSize === undefined) return;
    const path = ['spec', 'blockDeviceMappings', index, 'ebs', 'volumeSize'];
    const size = strictVolumeSize(ebs.volumeSize);
    if (size === undefined)
      notes.refuse(path, `volumeSize ${ebs.volumeSize} is not a size from 1Gi to 59000Gi. Correct it.`);
    else if (size !== ebs.volumeSize) {
      notes.warn(path, `volumeSize ${ebs.volumeSize} is written as ${size}, which is the disk that it gave.`);
    }
    ebs.volumeSize = size;
  });
}

const GIB = 2 ** 30;
const MAX_VOLUME_GIB = 59_000;
/** The sizes that the CRDs take from 0.33 on. The gaps among the Ti sizes are upstream's. */
const VOLUME_SIZE = /^(?:[1-9]\d{0,4}Gi?|(?:[1-9]|[1-5][0-7]|58)Ti|(?:[1-9]|[1-5]\d|6[0-4])T)$/;

/** A size that every later CRD takes. Karpenter always rounded up to whole GiB, so the disk stays the same. */
function strictVolumeSize(size: string | number): string | undefined {
  const text = String(size);
  if (hasVariable(text)) return text;
  const gibibytes = Math.ceil(amountOf(text) / GIB);
  if (VOLUME_SIZE.test(text) && (!text.endsWith('Gi') || gibibytes <= MAX_VOLUME_GIB)) return text;
  return gibibytes >= 1 && gibibytes <= MAX_VOLUME_GIB ? `${gibibytes}Gi` : undefined;
}

const ALIASED_FAMILIES = ['AL2', 'AL2023', 'Bottlerocket', 'Windows2019', 'Windows2022'];
const FAMILY = ['spec', 'amiFamily'];
const BETA_HOP_LIMIT = 2;
const UBUNTU_ROOT_DISK = {
  deviceName: '/dev/sda1',
  rootVolume: true,
  ebs: { encrypted: true, volumeType: 'gp3', volumeSize: '20Gi' },
};

export const UBUNTU_UNPINNED =
  'it leaves Karpenter to find the Ubuntu AMI, which v1 cannot. Select your Ubuntu image by id, name or tags in ' +
  'amiSelectorTerms (amiSelector in an AWSNodeTemplate), or move to AL2023 or Bottlerocket.';

/** The v1 spec of a class. `aliasVersion` is the release of the family's image that it was pinned to, if any. */
export function betaClassToV1(spec: BetaClassSpec, aliasVersion: string | undefined, notes: Notes): JsonObject {
  warnOfNewBehaviour(spec, notes);
  return {
    ...spec,
    ...(spec.amiSelectorTerms?.length ? selectedImage(spec, notes) : aliasedImage(spec, aliasVersion, notes)),
    metadataOptions: { httpPutResponseHopLimit: BETA_HOP_LIMIT, ...spec.metadataOptions },
  };
}

function selectedImage({ amiFamily, blockDeviceMappings }: BetaClassSpec, notes: Notes): JsonObject {
  if (amiFamily !== 'Ubuntu') return {};
  const disk = blockDeviceMappings?.length ? '' : " Ubuntu's root disk is written out.";
  notes.warn(FAMILY, `v1 has no Ubuntu family. The image stays, and AL2 bootstraps it in the same way.${disk}`);
  return { amiFamily: 'AL2', blockDeviceMappings: disk ? [UBUNTU_ROOT_DISK] : blockDeviceMappings };
}

function aliasedImage({ amiFamily }: BetaClassSpec, version: string | undefined, notes: Notes): JsonObject {
  if (amiFamily === 'Ubuntu') notes.refuse(FAMILY, UBUNTU_UNPINNED);
  else if (amiFamily !== 'Custom' && !ALIASED_FAMILIES.includes(amiFamily)) {
    notes.refuse(FAMILY, `amiFamily ${amiFamily} has no v1 alias. Write one of ${ALIASED_FAMILIES.join(', ')}.`);
  }
  const alias = `${amiFamily.toLowerCase()}@${version ?? 'latest'}`;
  if (version === undefined) {
    const pin = amiFamily.startsWith('Windows') ? 'Select an AMI by id' : 'Pin the alias to a version';
    notes.warn(
      FAMILY,
      `${alias} follows new AMIs as before, but in v1 each one always drifts the nodes. ${pin} to control when that happens.`,
    );
  }
  if (amiFamily === 'AL2')
    notes.warn(FAMILY, 'EKS has no AL2 image for Kubernetes 1.33 or later. Plan a move to AL2023.');
  return { amiFamily: undefined, amiSelectorTerms: [{ alias }] };
}

/** Karpenter always writes these, so on AL2023 from 1.0 it overrides them. A kubelet flag would still win. */
export const setsOverriddenKubeletKey = (userData: string = ''): boolean =>
  /^[^#\n]*\b(maxPods|clusterDNS|registerWithTaints)["']?[ \t]*:/m.test(userData);

function warnOfNewBehaviour(spec: BetaClassSpec, notes: Notes): void {
  if (spec.metadataOptions?.httpPutResponseHopLimit === undefined) {
    notes.warn(
      ['spec', 'metadataOptions'],
      `the IMDS hop limit is written as ${BETA_HOP_LIMIT}, the old default. v1's default of 1 would cut pods off from IMDS.`,
    );
  }
  if (spec.amiFamily === 'Custom' && !spec.userData?.includes(REGISTRATION_TAINT)) {
    notes.warn(
      ['spec', 'userData'],
      `v1 expects a Custom image to register with the taint ${REGISTRATION_TAINT}:NoExecute. Add it to the ` +
        "kubelet's --register-with-taints, or pods may start before the node has its labels and taints.",
    );
  }
  if (spec.amiFamily === 'AL2023' && setsOverriddenKubeletKey(spec.userData)) {
    notes.warn(
      ['spec', 'userData'],
      "from 1.0 Karpenter's own settings win over those in userData, so its maxPods, clusterDNS or registerWithTaints " +
        "is lost on new nodes. Set maxPods and clusterDNS in the class's spec.kubelet, and taints on the NodePool.",
    );
  }
  if (spec.amiFamily === 'Bottlerocket' && spec.instanceStorePolicy === 'RAID0') {
    notes.warn(
      ['spec', 'instanceStorePolicy'],
      'from 1.1 Karpenter sets up RAID0 on Bottlerocket itself, which needs Bottlerocket 1.22 or later.',
    );
  }
}
