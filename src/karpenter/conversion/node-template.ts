import { valueAt } from '../../lib/json.ts';
import type { Notes } from './notes.ts';
import type { ConvertOptions, Path } from './options.ts';
import { PATCH_HINT } from './read-spec.ts';
import type { BetaClassSpec, NodeTemplateSpec } from './schemas.ts';
import { selectorTerms } from './selectors.ts';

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
export function givenIdentity(options: ConvertOptions): Pick<BetaClassSpec, 'role' | 'instanceProfile'> {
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
