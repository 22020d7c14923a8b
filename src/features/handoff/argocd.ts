import {
  chartSourceOf,
  inlineValuesOf,
  otherValuesOf,
  type Application,
  type ChartSource,
  type Source,
} from '../../karpenter/handoff/application.ts';
import { crdValueEdits } from '../../karpenter/handoff/crd-values.ts';
import { rewrittenValues, withEdits, type ValueEdit } from '../../karpenter/handoff/value-edits.ts';
import { CONTROLLER_CHART, CONVERTED_KINDS, CRD_CHART, crdNameOf } from '../../karpenter/names.ts';
import { keyOf } from '../../karpenter/values/tree.ts';
import { yamlOf } from '../../karpenter/yaml-text.ts';
import { sameJson, type JsonObject } from '../../lib/json.ts';
import {
  including,
  patchFile,
  WEBHOOK_KINDS,
  type ControllerEdit,
  type CrdEdit,
  type FieldEdit,
  type Publication,
} from './publication.ts';

// A change as edits to Argo CD Applications. Each function gives undefined when the chart is not a source there.

const REPLACE = 'Replace=true';

const CONVERSION_DIFFERENCES = CONVERTED_KINDS.map((kind) => ({
  group: 'apiextensions.k8s.io',
  kind: 'CustomResourceDefinition',
  name: crdNameOf(kind),
  jsonPointers: ['caBundle', 'service/path'].map((field) => `/spec/conversion/webhook/clientConfig/${field}`),
}));

function webhookDifferences(certificate: string | undefined): JsonObject[] {
  if (certificate === undefined) return [];
  const jqPathExpressions = ['clientConfig.caBundle', 'clientConfig.service.path', 'rules', 'namespaceSelector'].map(
    (field) => `.webhooks[]?.${field}`,
  );
  return [
    { group: '', kind: 'Secret', name: certificate, jsonPointers: ['/data'] },
    ...WEBHOOK_KINDS.map((kind) => ({ group: 'admissionregistration.k8s.io', kind, jqPathExpressions })),
  ];
}

export function controllerInArgoCd(application: Application, edit: ControllerEdit): Publication | undefined {
  const found = chartSourceOf(application, CONTROLLER_CHART);
  if (!found) return undefined;
  const { ignoreDifferences } = application.spec;
  const files = patchFile('Application', application.metadata, [
    ...sourceEdits(found, edit.chartVersion, edit.edits),
    [`${found.pointer}/helm/skipCrds`, found.source.helm?.skipCrds, true],
    ['/spec/ignoreDifferences', ignoreDifferences, including(ignoreDifferences, webhookDifferences(edit.certificate))],
  ]);
  return { files, notes: notesOn(application, found.source) };
}

export function crdsInArgoCd(application: Application, edit: CrdEdit): Publication | undefined {
  const found = chartSourceOf(application, CRD_CHART);
  if (!found) return undefined;
  const { ignoreDifferences, syncPolicy } = application.spec;
  // With RespectIgnoreDifferences, a rule that stayed would copy the live caBundle into CRDs that may not have one.
  const ignored = edit.converts
    ? including(ignoreDifferences, CONVERSION_DIFFERENCES)
    : ignoreDifferences?.filter((rule) => !JSON.stringify(rule).includes('conversion'));
  // The option covers a whole Application, and replacing the controller's objects would wipe its certificate.
  const mayReplace = edit.dropsConversion && !chartSourceOf(application, CONTROLLER_CHART);
  const policy = mayReplace
    ? { ...syncPolicy, syncOptions: including(syncPolicy?.syncOptions, [REPLACE]) }
    : syncPolicy;
  const files = patchFile('Application', application.metadata, [
    ...sourceEdits(found, edit.chartVersion, crdValueEdits(edit.values)),
    ['/spec/ignoreDifferences', ignoreDifferences, ignored],
    ['/spec/syncPolicy', syncPolicy, policy],
    ...skipCrdEdits(application),
  ]);
  return { files, notes: notesOn(application, found.source) };
}

/** It has no finalizer and never prunes, so that deleting it leaves the CRDs. */
export function newCrdApplication(controller: Application, name: string, edit: CrdEdit): Publication | undefined {
  const found = chartSourceOf(controller, CONTROLLER_CHART);
  if (!found) return undefined;
  const { project, destination, syncPolicy } = controller.spec;
  const { repoURL, chart, path } = found.source;
  const renamed = (address: string): string => address.replace(/[^/]*$/, CRD_CHART);
  const spec = {
    project,
    destination,
    source: {
      ...(chart ? { repoURL, chart: renamed(chart) } : { repoURL: renamed(repoURL), path }),
      targetRevision: edit.chartVersion,
      helm: { releaseName: edit.release.name, values: yamlOf(edit.values) },
    },
    syncPolicy: {
      automated: syncPolicy?.automated && { ...syncPolicy.automated, prune: false },
      syncOptions: ['ServerSideApply=true', ...(edit.dropsConversion ? [REPLACE] : [])],
    },
    ignoreDifferences: edit.converts ? CONVERSION_DIFFERENCES : undefined,
  };
  const metadata = { name, namespace: controller.metadata.namespace };
  const files = {
    ...patchFile('Application', controller.metadata, skipCrdEdits(controller)),
    [`application-${name}.yaml`]: yamlOf({ apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata, spec }),
  };
  const note = `The CRDs get an Application of their own, ${name}, and ${controller.metadata.name} must skip them. Its project must allow that chart.`;
  return { files, notes: [note, ...notesOn(controller, {})] };
}

function skipCrdEdits(application: Application): FieldEdit[] {
  const found = chartSourceOf(application, CONTROLLER_CHART);
  if (!found) return [];
  const { pointer, source } = found;
  return [helmBlock(found), [`${pointer}/helm/skipCrds`, source.helm?.skipCrds, true]];
}

/** A JSON patch cannot add to a map that is not there. */
function helmBlock({ pointer, source: { helm } }: ChartSource): FieldEdit {
  return [`${pointer}/helm`, helm, helm ?? {}];
}

function sourceEdits(found: ChartSource, chartVersion: string, edits: ValueEdit[]): FieldEdit[] {
  const { pointer, source } = found;
  const { values: text, valuesObject, parameters } = source.helm ?? {};
  const inline = inlineValuesOf(source) ?? {};
  const wanted = withEdits(inline, edits);
  const edited: FieldEdit = valuesObject
    ? [`${pointer}/helm/valuesObject`, valuesObject, wanted]
    : [`${pointer}/helm/values`, text, sameJson(inline, wanted) ? text : rewrittenValues(text ?? '', wanted)];
  // A parameter beats the inline values, so it goes when its key changes.
  const isEdited = (name = ''): boolean =>
    edits.some(({ path }) => `${name.replaceAll('[', '.')}.`.startsWith(`${keyOf(path)}.`));
  return [
    [`${pointer}/targetRevision`, source.targetRevision, chartVersion],
    helmBlock(found),
    edited,
    [`${pointer}/helm/parameters`, parameters, parameters?.filter(({ name }) => !isEdited(name))],
  ];
}

function notesOn({ metadata }: Application, source: Pick<Source, 'helm'>): string[] {
  const set = metadata.ownerReferences.find(({ kind }) => kind === 'ApplicationSet');
  const hasFiles = otherValuesOf(source).some((field) => field !== 'parameters');
  return [
    ...(set ? [`ApplicationSet ${set.name} generates ${metadata.name}. Edit it there, for this cluster alone.`] : []),
    ...(hasFiles
      ? [
          'Its value files cannot be read from here, so the patch sets values inline. Remove the old keys from the files, and any pinned image.',
        ]
      : []),
  ];
}
