import { z } from 'zod';
import { isObject, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { parseYaml, rewriteYaml, toYaml, YamlError } from '../../lib/yaml/index.ts';
import { INSTANCE_LABEL } from '../helm-marks.ts';
import { CONTROLLER_CHART, CONVERTED_KINDS, CRD_CHART, crdNameOf } from '../names.ts';
import { keyOf, textOf } from '../values/tree.ts';
import { including, jsonObject, objectName, patchOf, withEdits, type ChartEdit, type ValueEdit } from './edits.ts';
import {
  wasWrittenBy,
  WEBHOOK_KINDS,
  type ControllerEdit,
  type CrdEdit,
  type CrdEvidence,
  type MarkedObject,
} from './owner.ts';
import type { OwnerName, OwnerReader, OwnerType, Proposal } from './owner.ts';

const APPLICATIONS = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', plural: 'applications' };
const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

export const argoCdApplication: OwnerType = {
  kind: APPLICATIONS.kind,
  title: 'Argo CD Application',
  usesHelm: false,
  marks: /^argocd\.argoproj\.io\/(instance|tracking-id)$/,
  fieldManager: 'argocd',
  // Argo CD replaces a CRD by an update, even in a forced sync. On an Application, the option would recreate pools.
  crdAnnotations: (dropsConversion) => ({
    [SYNC_OPTIONS]: `Prune=false,Delete=false${dropsConversion ? ',Replace=true' : ''}`,
  }),
  prunes: (annotations) => !annotations[SYNC_OPTIONS]?.includes('Prune=false'),
  findCrdOwner,

  recognise(object, witnesses) {
    // An Application outside Argo CD's own namespace is written `namespace_name`.
    const [first, second] = (trackedBy(object) ?? labelledBy(object, witnesses))?.split('_') ?? [];
    if (!first) return undefined;
    return second ? { name: second, namespace: first } : { name: first };
  },

  async findWitnesses(reader, { metadata }) {
    const name = metadata.labels[INSTANCE_LABEL]?.split('_').at(-1);
    const deploysIt = (application: Application): boolean =>
      isForOwnCluster(application) &&
      Boolean(
        versionAppliedBy(application, 'Deployment', metadata.name) ?? chartSourceOf(application, CONTROLLER_CHART),
      );
    return name && (await reader.list({ ...APPLICATIONS, name }, applicationSchema, deploysIt)).length > 0
      ? [name]
      : [];
  },

  async read(reader, owner) {
    const application = await readApplication(reader, owner);
    if (!application) return {};
    const source = chartSourceOf(application, CONTROLLER_CHART);
    return {
      declaration: application,
      values: source && otherValuesOf(source).length === 0 ? inlineValuesOf(source) : undefined,
      skipsCrds: source?.helm?.skipCrds,
      appliedVersion: (kind, name) => versionAppliedBy(application, kind, name),
      changeController: (edit) => changeChart(application, edit, (rules) => including(rules, webhookDifferences(edit))),
      changeCrds: (edit) => changeCrds(application, edit),
      addCrdSource: (name, edit) => addCrdSource(application, name, edit),
    };
  },
};

// Recognising it.

/** The annotation counts only on the object that it names: controllers and people copy annotations. */
function trackedBy({ apiVersion, kind, metadata }: MarkedObject): string | undefined {
  const [application, type, place] = metadata.annotations['argocd.argoproj.io/tracking-id']?.split(':') ?? [];
  const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
  const [namespace, name] = place?.split('/') ?? [];
  // A cluster-scoped object is tracked under its Application's destination namespace.
  const isSamePlace = name === metadata.name && (metadata.namespace === '' || namespace === metadata.namespace);
  return type === `${group}/${kind}` && isSamePlace ? application : undefined;
}

/** Charts set Argo CD's default label themselves, so it needs a second witness. */
function labelledBy(object: MarkedObject, applications: readonly string[]): string | undefined {
  const dedicated = object.metadata.labels['argocd.argoproj.io/instance'];
  const instance = object.metadata.labels[INSTANCE_LABEL];
  if (dedicated || !instance) return dedicated;
  const selected = valueAt(object, ['spec', 'selector', 'matchLabels', INSTANCE_LABEL]);
  const isWitnessed =
    (selected !== undefined && selected !== instance) ||
    applications.includes(instance.split('_').at(-1) ?? '') ||
    wasWrittenBy(object, 'argocd');
  return isWitnessed ? instance : undefined;
}

/** Argo CD never marks a CRD, so the Applications are asked. */
async function findCrdOwner(
  reader: OwnerReader,
  { crds, controller, hasRelease }: CrdEvidence,
): Promise<OwnerName | undefined> {
  const own = controller?.kind === APPLICATIONS.kind ? controller : undefined;
  const { server, name } = (own && (await readApplication(reader, own)))?.spec.destination ?? {};
  const isHere = (application: Application): boolean =>
    isForOwnCluster(application) ||
    (server !== undefined && application.spec.destination.server === server) ||
    (name !== undefined && application.spec.destination.name === name);
  const appliesThem = (application: Application): boolean =>
    chartSourceOf(application, CRD_CHART) !== undefined ||
    crds.some(({ metadata }) => versionAppliedBy(application, 'CustomResourceDefinition', metadata.name));
  const all = await reader.list(APPLICATIONS, applicationSchema, (one) => isHere(one) && appliesThem(one));
  const found = all.find((application) => chartSourceOf(application, CRD_CHART)) ?? all[0];
  if (found) return objectName.parse(found.metadata);
  return !hasRelease && crds.some((crd) => wasWrittenBy(crd, 'argocd')) ? { name: '', ...own } : undefined;
}

// Reading it.

const sourceSchema = z.looseObject({
  repoURL: z.string().default(''),
  chart: z.string().optional(),
  targetRevision: z.string().optional(),
  helm: z
    .looseObject({
      values: z.string().optional(),
      valuesObject: jsonObject.optional(),
      valueFiles: z.array(z.string()).optional(),
      parameters: z.array(z.looseObject({ name: z.string().optional() })).optional(),
      fileParameters: z.array(z.unknown()).optional(),
      skipCrds: z.boolean().optional(),
    })
    .optional(),
});

const applicationSchema = z.object({
  metadata: objectName.extend({
    ownerReferences: z.array(z.object({ kind: z.string(), name: z.string() })).default([]),
  }),
  spec: z.object({
    project: z.string().default('default'),
    destination: z.looseObject({ server: z.string().optional(), name: z.string().optional() }).prefault({}),
    source: sourceSchema.optional(),
    sources: z.array(sourceSchema).default([]),
    ignoreDifferences: z.array(jsonObject).optional(),
    syncPolicy: z
      .looseObject({ automated: jsonObject.optional(), syncOptions: z.array(z.string()).optional() })
      .optional(),
  }),
  status: z
    .object({
      resources: z
        .array(z.object({ version: z.string().optional(), kind: z.string().optional(), name: z.string().optional() }))
        .default([]),
    })
    .prefault({}),
});

type Application = z.infer<typeof applicationSchema>;
type Source = z.infer<typeof sourceSchema>;

async function readApplication(reader: OwnerReader, { name, namespace }: OwnerName): Promise<Application | undefined> {
  const named = name ? await reader.list({ ...APPLICATIONS, name, namespace }, applicationSchema) : [];
  // A mark names the namespace of every Application but those in Argo CD's own, which is not known here.
  return named.length === 1 ? named[0] : named.find(({ metadata }) => metadata.namespace === 'argocd');
}

/** The source that is the published chart itself. There is none where Git holds a wrapper or rendered manifests. */
function chartSourceOf({ spec }: Application, chart: string): Source | undefined {
  // Argo CD ignores `source` when `sources` is set.
  const all = spec.sources.length === 0 && spec.source ? [spec.source] : spec.sources;
  const addressOf = ({ chart, repoURL }: Source): string => chart ?? (repoURL.startsWith('oci://') ? repoURL : '');
  return all.find((source) => addressOf(source).split('/').at(-1) === chart);
}

/** `valuesObject` hides `values` wholly. Undefined for text that is not a YAML map. */
function inlineValuesOf({ helm }: Source): JsonObject | undefined {
  if (helm?.valuesObject) return helm.valuesObject;
  try {
    const values: unknown = parseYaml(helm?.values ?? '') ?? {};
    return isObject(values) ? values : undefined;
  } catch (error) {
    if (error instanceof YamlError) return undefined;
    throw error;
  }
}

/** The fields that add to the inline values. */
function otherValuesOf({ helm }: Pick<Source, 'helm'>): string[] {
  return (['valueFiles', 'parameters', 'fileParameters'] as const).filter((field) => helm?.[field]?.length);
}

/** An Application on a hub may be for another cluster. */
function isForOwnCluster({ spec: { destination } }: Application): boolean {
  return destination.name === 'in-cluster' || (destination.server ?? '').startsWith('https://kubernetes.default.svc');
}

/** The API version at which the Application applies an object; undefined when it does not. */
function versionAppliedBy({ status }: Application, kind: string, name: string): string | undefined {
  return status.resources.find((resource) => resource.kind === kind && resource.name === name)?.version;
}

// Saying a change in its terms.

const UNREADABLE_NOTE =
  'There is no patch, because helm.values in the Application cannot be read as a YAML map. Correct that text first.';
const OWN_RULE_NOTE =
  'ignoreDifferences has a rule of your own for spec.conversion, which the patch leaves. Make sure that it does not cover the Karpenter CRDs, or Argo CD may keep their old webhook.';

const CONVERSION_DIFFERENCES = CONVERTED_KINDS.map((kind) => ({
  group: 'apiextensions.k8s.io',
  kind: 'CustomResourceDefinition',
  name: crdNameOf(kind),
  jsonPointers: ['caBundle', 'service/path'].map((field) => `/spec/conversion/webhook/clientConfig/${field}`),
}));

function webhookDifferences({ certificate }: ControllerEdit): JsonObject[] {
  if (certificate === undefined) return [];
  const jqPathExpressions = ['clientConfig.caBundle', 'clientConfig.service.path', 'rules', 'namespaceSelector'].map(
    (field) => `.webhooks[]?.${field}`,
  );
  return [
    { group: '', kind: 'Secret', name: certificate, jsonPointers: ['/data'] },
    ...WEBHOOK_KINDS.map((kind) => ({ group: 'admissionregistration.k8s.io', kind, jqPathExpressions })),
  ];
}

type Rules = JsonObject[] | undefined;

function changeCrds(application: Application, edit: CrdEdit): Proposal | undefined {
  // With RespectIgnoreDifferences, a rule that stayed would copy the live caBundle into CRDs that may not have one.
  const own = application.spec.ignoreDifferences?.filter(
    (rule) => !CONVERSION_DIFFERENCES.some((ours) => sameJson(ours, rule)),
  );
  const proposal = changeChart(application, edit, (rules) =>
    edit.converts ? including(rules, CONVERSION_DIFFERENCES) : own,
  );
  if (edit.dropsConversion && /spec[./]conversion/.test(JSON.stringify(own ?? []))) proposal?.notes.push(OWN_RULE_NOTE);
  return proposal;
}

function changeChart(
  application: Application,
  edit: ChartEdit,
  ignoring: (rules: Rules) => Rules,
): Proposal | undefined {
  const source = chartSourceOf(application, edit.name);
  if (!source) return undefined;
  const inline = inlineValuesOf(source);
  if (!inline) return { notes: [UNREADABLE_NOTE] };
  const patches = patchOf(APPLICATIONS.kind, application, (copy) => {
    const helm = editedValues(source.helm, inline, edit.valueEdits);
    Object.assign(chartSourceOf(copy, edit.name) ?? {}, { targetRevision: edit.version, helm });
    skipCrds(copy);
    copy.spec.ignoreDifferences = ignoring(copy.spec.ignoreDifferences);
  });
  return { patches, notes: notesOn(application, source) };
}

function editedValues(helm: Source['helm'], inline: JsonObject, edits: ValueEdit[]): Source['helm'] {
  const wanted = withEdits(
    inline,
    edits.map((edit) => withOwnOptions(edit, inline)),
  );
  // A parameter beats the inline values, so it goes when its key changes.
  const isEdited = (name = ''): boolean =>
    edits.some(({ path }) => `${name.replaceAll('[', '.')}.`.startsWith(`${keyOf(path)}.`));
  const others = { ...helm, parameters: helm?.parameters?.filter(({ name }) => !isEdited(name)) };
  if (helm?.valuesObject) return { ...others, valuesObject: wanted };
  return sameJson(inline, wanted) ? others : { ...others, values: rewriteYaml(helm?.values ?? '', wanted) };
}

/** The CRDs' sync options are one text, in which a team may have options of its own. */
function withOwnOptions({ path, value }: ValueEdit, inline: JsonObject): ValueEdit {
  if (path.at(-1) !== SYNC_OPTIONS) return { path, value };
  const optionsIn = (text: unknown): string[] => textOf(text)?.match(/[^,\s]+/g) ?? [];
  const options = [...optionsIn(valueAt(inline, path)), ...optionsIn(value)];
  return { path, value: [...new Map(options.map((option) => [option.split('=')[0], option])).values()].join(',') };
}

/** It has no finalizer and never prunes, so that deleting it leaves the CRDs. */
function addCrdSource(controller: Application, name: string, edit: CrdEdit): Proposal | undefined {
  const found = chartSourceOf(controller, CONTROLLER_CHART);
  if (!found) return undefined;
  const { project, destination, syncPolicy } = controller.spec;
  const { repoURL, chart, path } = found;
  const renamed = (address: string): string => address.replace(/[^/]*$/, CRD_CHART);
  const spec = {
    project,
    destination,
    source: {
      ...(chart ? { repoURL, chart: renamed(chart) } : { repoURL: renamed(repoURL), path }),
      targetRevision: edit.version,
      helm: { releaseName: edit.release.name, values: toYaml(edit.values) },
    },
    syncPolicy: {
      automated: syncPolicy?.automated && { ...syncPolicy.automated, prune: false },
      syncOptions: ['ServerSideApply=true'],
    },
    ignoreDifferences: edit.converts ? CONVERSION_DIFFERENCES : undefined,
  };
  const metadata = { name, namespace: controller.metadata.namespace };
  const note = `The CRDs get an Application of their own, ${name}, and ${controller.metadata.name} must skip them. Its project must allow that chart.`;
  return {
    patches: patchOf(APPLICATIONS.kind, controller, skipCrds),
    newSource: [{ apiVersion: APPLICATIONS.apiVersion, kind: APPLICATIONS.kind, metadata, spec }],
    notes: [note, ...notesOn(controller, {})],
  };
}

function skipCrds(application: Application): void {
  const source = chartSourceOf(application, CONTROLLER_CHART);
  if (source) source.helm = { ...source.helm, skipCrds: true };
}

function notesOn({ metadata, spec }: Application, source: Pick<Source, 'helm'>): string[] {
  const set = metadata.ownerReferences.find(({ kind }) => kind === 'ApplicationSet');
  return [
    set && `ApplicationSet ${set.name} generates ${metadata.name}. Edit it there, for this cluster alone.`,
    spec.syncPolicy?.syncOptions?.includes('Replace=true') &&
      `${metadata.name} has the sync option Replace=true, with which a forced sync deletes and recreates its objects, pools included. This upgrade does not need that option, so remove it unless you do.`,
    otherValuesOf(source).some((field) => field !== 'parameters') &&
      'Its value files cannot be read from here, so the patch sets values inline. Remove the old keys from the files, and any pinned image, unless another cluster still needs them.',
  ].filter((note) => typeof note === 'string');
}
