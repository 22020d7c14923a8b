import { valueAt, type JsonObject } from '../../lib/json.ts';
import { INSTANCE_LABEL } from '../helm-marks.ts';
import { CONTROLLER_CHART, CONVERTED_KINDS, CRD_CHART, crdNameOf } from '../names.ts';
import {
  APPLICATIONS,
  applicationSchema,
  chartSourceOf,
  inlineValuesOf,
  isForOwnCluster,
  otherValuesOf,
  readApplication,
  syncOf,
  versionAppliedBy,
  type Application,
} from './argocd-application.ts';
import { addCrdSource, changeChart, changeGitSource, SYNC_OPTIONS } from './argocd-changes.ts';
import { objectName, type ChartEdit } from './edits.ts';
import { wasWrittenBy, WEBHOOK_KINDS } from './owner.ts';
import type { CrdEvidence, MarkedObject, OwnerName, OwnerReader, OwnerType } from './owner.ts';

const CONVERSION_DIFFERENCES = CONVERTED_KINDS.map((kind) => ({
  group: 'apiextensions.k8s.io',
  kind: 'CustomResourceDefinition',
  name: crdNameOf(kind),
  jsonPointers: ['caBundle', 'service/path'].map((field) => `/spec/conversion/webhook/clientConfig/${field}`),
}));

function webhookDifferences(certificate: string): JsonObject[] {
  const jqPathExpressions = ['clientConfig.caBundle', 'clientConfig.service.path', 'rules', 'namespaceSelector'].map(
    (field) => `.webhooks[]?.${field}`,
  );
  return [
    { group: '', kind: 'Secret', name: certificate, jsonPointers: ['/data'] },
    ...WEBHOOK_KINDS.map((kind) => ({ group: 'admissionregistration.k8s.io', kind, jqPathExpressions })),
  ];
}

export const argoCdApplication: OwnerType = {
  kind: APPLICATIONS.kind,
  title: 'Argo CD Application',
  usesHelm: false,
  marks: /^argocd\.argoproj\.io\/(instance|tracking-id)$/,
  fieldManager: 'argocd',
  heals: true,
  crdAnnotations: { [SYNC_OPTIONS]: 'Prune=false,Delete=false' },
  ignoreRules: { webhooks: webhookDifferences, conversion: CONVERSION_DIFFERENCES },
  chartInstructions,
  poolInstructions: ['Do not sync with --force or Replace=true. Either may delete an object and create it again.'],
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
      declaredVersion: (chart) => chartSourceOf(application, chart)?.targetRevision,
      sync: syncOf(application),
      changeChart: (edit) => changeChart(application, edit),
      changeGitSource: (edit) => changeGitSource(application, edit),
      addCrdSource: (name, edit) => addCrdSource(application, name, edit),
    };
  },
};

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

function chartInstructions({ name, version, ignore }: ChartEdit): string[] {
  const skip = name === CONTROLLER_CHART ? ' and helm.skipCrds: true' : '';
  const rules = (list: JsonObject[]): string => list.map((rule) => `\n    - ${JSON.stringify(rule)}`).join('');
  return [
    `If the Application's source is the chart ${name} itself, set targetRevision: ${version}${skip}.`,
    ...(ignore?.add.length
      ? [`Karpenter writes some fields itself, so spec.ignoreDifferences must have:${rules(ignore.add)}`]
      : []),
    ...(ignore?.remove.length
      ? [`Take these out of spec.ignoreDifferences, if it has them:${rules(ignore.remove)}`]
      : []),
  ];
}
