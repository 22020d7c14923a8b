import { isObject, valueAt, type JsonObject } from '../../lib/json.ts';
import { isAutoModePool } from '../auto-mode.ts';
import { unfenced } from '../fence.ts';
import { betaClassToV1, nodeTemplateToBeta, settleBetaClass, UBUNTU_UNPINNED } from './classes.ts';
import { annotatedKubelet, UNREADABLE_KUBELET } from './kubelet-move.ts';
import { cleanMetadata, derivedMetadata, withoutAnnotations } from './metadata.ts';
import {
  ALIAS_ANNOTATION,
  annotationOf,
  AWS_GROUP,
  CORE_GROUP,
  freeName,
  KUBELET_ANNOTATION,
  nameOf,
  textAt,
} from './names.ts';
import { inspectOtherKind } from './other-kinds.ts';
import { betaPoolToV1, provisionerToBeta, settleBetaPool } from './pools.ts';
import {
  betaClassSchema,
  betaPoolSchema,
  nodeTemplateSchema,
  PATCH_HINT,
  provisionerSchema,
  readSpec,
  withoutNulls,
  type BetaClassSpec,
  type BetaPoolSpec,
} from './schemas.ts';
import type { ConvertOptions, Draft, Notes, OwnKind } from './types.ts';

export interface Job {
  input: JsonObject;
  index: number;
  options: ConvertOptions;
  notes: Notes;
  /** The names of the input's classes, which the class of an inline provider must avoid. */
  classNames: ReadonlySet<string>;
}

const COMPATIBILITY = /^compatibility\.karpenter\.(sh|k8s\.aws)\//;

const CONVERTERS = new Map<string, (job: Job) => Draft[]>([
  [`${CORE_GROUP}/v1alpha5 Provisioner`, fromProvisioner],
  [`${AWS_GROUP}/v1alpha1 AWSNodeTemplate`, fromNodeTemplate],
  [
    `${CORE_GROUP}/v1beta1 NodePool`,
    (job) => [pool(job, cleanMetadata(job.input), readSpec(betaPoolSchema, job.input, job.notes))],
  ],
  [
    `${AWS_GROUP}/v1beta1 EC2NodeClass`,
    (job) => [nodeClass(job, cleanMetadata(job.input), readSpec(betaClassSchema, job.input, job.notes))],
  ],
  [`${CORE_GROUP}/v1 NodePool`, fromV1Pool],
  [`${AWS_GROUP}/v1 EC2NodeClass`, fromV1Class],
]);

/** Whether this is a pool or a class of Karpenter's, of any age. Other projects, and EKS Auto Mode, have NodePools too. */
export function isConvertible({ apiVersion, kind, spec }: JsonObject): boolean {
  if (isAutoModePool(spec)) return false;
  const isKarpenters = typeof apiVersion === 'string' && /^karpenter\.(sh|k8s\.aws)(\/|$)/.test(apiVersion);
  return isKarpenters && typeof kind === 'string' && /^(Provisioner|AWSNodeTemplate|NodePool|EC2NodeClass)$/.test(kind);
}

export function convertObject(job: Job): Draft[] {
  const { input, index, notes, options } = job;
  if (!isConvertible(input)) {
    inspectOtherKind(input, options, notes);
    return [{ object: input, index, notes }];
  }
  const kind = String(input.kind);
  const convert = CONVERTERS.get(`${String(input.apiVersion)} ${kind}`);
  if (nameOf(input) === '') notes.refuse(['metadata'], 'metadata.name is missing or is not text. Give it a name.');
  if (convert) return convert(job);
  const known = [...CONVERTERS.keys()].filter((key) => key.endsWith(` ${kind}`)).map((key) => key.split(' ')[0]);
  notes.refuse(['apiVersion'], `${String(input.apiVersion)} has no ${kind}. Use ${known.join(' or ')}.`);
  return [];
}

function fromProvisioner(job: Job): Draft[] {
  const { notes, options } = job;
  const input = unfenced(job.input);
  const spec = readSpec(provisionerSchema, input, notes);
  if (!spec) return [];
  const { provider, providerRef } = spec;
  if (Boolean(provider) === Boolean(providerRef)) {
    notes.refuse(
      ['spec'],
      `it needs either providerRef or provider, and has ${provider ? 'both.' : `neither. ${PATCH_HINT}`}`,
    );
    return [];
  }
  const className = providerRef?.name ?? freeName(nameOf(input), job.classNames);
  const converted = pool(job, derivedMetadata(input, nameOf(input)), provisionerToBeta(spec, className, notes));
  if (!provider) return [converted];
  const classSpec = nodeTemplateToBeta(provider, { path: ['spec', 'provider'], options, notes });
  notes.warn(['spec', 'provider'], `its inline provider becomes EC2NodeClass ${className}.`);
  return [converted, nodeClass(job, derivedMetadata(input, className), classSpec)];
}

function fromNodeTemplate(job: Job): Draft[] {
  const { input, notes, options } = job;
  const template = readSpec(nodeTemplateSchema, input, notes);
  const spec = template && nodeTemplateToBeta(template, { path: ['spec'], options, notes });
  return [nodeClass(job, derivedMetadata(input, nameOf(input)), spec)];
}

function pool(job: Job, metadata: JsonObject, given: BetaPoolSpec | undefined): Draft {
  const { options, notes } = job;
  const spec = given && settleBetaPool(given, options, notes);
  if (!spec || options.to === 'v1beta1') return draft(job, 'NodePool', metadata, withoutNulls(spec));
  const converted = draft(job, 'NodePool', metadata, withoutNulls(betaPoolToV1(spec, notes)));
  return { ...converted, kubelet: spec.template.spec.kubelet };
}

function nodeClass(job: Job, metadata: JsonObject, given: BetaClassSpec | undefined): Draft {
  const { options, notes, input } = job;
  const beta = given && settleBetaClass(given, options, notes);
  const spec = beta && options.to === 'v1' ? betaClassToV1(beta, annotationOf(input, ALIAS_ANNOTATION), notes) : beta;
  return draft(job, 'EC2NodeClass', metadata, withoutNulls(spec));
}

function fromV1Pool(job: Job): Draft[] {
  const { input, notes } = job;
  refuseWayBack(job);
  const kubelet = annotatedKubelet(input);
  if (!kubelet && annotationOf(input, KUBELET_ANNOTATION) !== undefined) {
    notes.refuse(['metadata', 'annotations', KUBELET_ANNOTATION], UNREADABLE_KUBELET);
  }
  return [{ ...draft(job, 'NodePool', cleanMetadata(input), repairV1Pool(input, notes)), kubelet }];
}

function fromV1Class(job: Job): Draft[] {
  refuseWayBack(job);
  checkV1Class(job.input, job.notes);
  return [draft(job, 'EC2NodeClass', cleanMetadata(job.input), job.input.spec)];
}

function refuseWayBack({ options, notes }: Job): void {
  if (options.to !== 'v1')
    notes.refuse(['apiVersion'], 'it is v1 already, and nothing is converted back. Leave it out.');
}

function draft({ index, notes, options }: Job, kind: OwnKind, metadata: JsonObject, spec: unknown): Draft {
  const object = {
    apiVersion: `${kind === 'NodePool' ? CORE_GROUP : AWS_GROUP}/${options.to}`,
    kind,
    metadata: options.to === 'v1' ? withoutAnnotations(metadata, COMPATIBILITY) : metadata,
    ...(spec === undefined ? {} : { spec }),
  };
  return { object, index, notes, kind, refused: spec === undefined };
}

const BETA_POOL_FIELDS = [
  ['spec', 'template', 'spec', 'kubelet'],
  ['spec', 'template', 'spec', 'nodeClassRef', 'apiVersion'],
  ['spec', 'disruption', 'expireAfter'],
];
const RELABELLED = 'Set apiVersion back to v1beta1 and convert that, or move the field by hand.';

/** A v1 pool's spec, with the fields that later releases require. A partial pool, such as a patch, stays as it is. */
function repairV1Pool(pool: JsonObject, notes: Notes): unknown {
  refuseBetaFields(pool, notes);
  const spec = structuredClone(pool.spec);
  const reference = valueAt(spec, ['template', 'spec', 'nodeClassRef']);
  if (!isObject(reference) || !valueAt(spec, ['template', 'spec', 'requirements'])) return spec;
  reference.group ||= AWS_GROUP;
  reference.kind ||= 'EC2NodeClass';
  const disruption = valueAt(spec, ['disruption']);
  if (isObject(disruption) && disruption.consolidateAfter === undefined) {
    disruption.consolidateAfter = '0s';
    notes.warn(['spec', 'disruption'], 'consolidateAfter is written as 0s: v1 rejects a disruption block without it.');
  }
  return spec;
}

function refuseBetaFields(pool: JsonObject, notes: Notes): void {
  for (const path of BETA_POOL_FIELDS.filter((path) => valueAt(pool, path) !== undefined)) {
    notes.refuse(path, `it says v1, but ${path.join('.')} is a v1beta1 field. ${RELABELLED}`);
  }
  const policy = ['spec', 'disruption', 'consolidationPolicy'];
  if (textAt(pool, policy) === 'WhenUnderutilized') {
    notes.refuse(policy, 'it says v1, which calls WhenUnderutilized WhenEmptyOrUnderutilized. Write that.');
  }
}

function checkV1Class(nodeClass: JsonObject, notes: Notes): void {
  const terms = valueAt(nodeClass, ['spec', 'amiSelectorTerms']);
  const family = textAt(nodeClass, ['spec', 'amiFamily']);
  if (Array.isArray(terms) && terms.some((term) => textAt(term, ['id']) === 'ami-placeholder')) {
    notes.refuse(['spec', 'amiSelectorTerms'], UBUNTU_UNPINNED);
  }
  const isWhole = valueAt(nodeClass, ['spec', 'subnetSelectorTerms']) !== undefined;
  if (family === 'Ubuntu' || (family && isWhole && terms === undefined)) {
    notes.refuse(['spec', 'amiFamily'], `it says v1, but chooses its image (${family}) as v1beta1 did. ${RELABELLED}`);
  }
}
