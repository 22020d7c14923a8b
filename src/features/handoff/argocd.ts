import {
  chartSourceOf,
  inlineValuesOf,
  otherValuesOf,
  type Application,
  type ChartSource,
  type Source,
} from '../../karpenter/handoff/application.ts';
import { crdValueEdits, SYNC_OPTIONS } from '../../karpenter/handoff/crd-values.ts';
import { rewrittenValues, withEdits, type ValueEdit } from '../../karpenter/handoff/value-edits.ts';
import { CONTROLLER_CHART, CONVERTED_KINDS, CRD_CHART, crdNameOf } from '../../karpenter/names.ts';
import { keyOf, textOf } from '../../karpenter/values/tree.ts';
import { yamlOf } from '../../karpenter/yaml-text.ts';
import { sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import {
  including,
  NOTHING,
  patchFile,
  WEBHOOK_KINDS,
  type ControllerEdit,
  type CrdEdit,
  type FieldEdit,
  type Publication,
} from './publication.ts';

// A change as edits to Argo CD Applications. Each function gives undefined when the chart is not a source there.

const UNREADABLE: Publication = {
  ...NOTHING,
  notes: [
    'There is no patch, because helm.values in the Application cannot be read as a YAML map. Correct that text first.',
  ],
};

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
  if (!inlineValuesOf(found.source)) return UNREADABLE;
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
  if (!inlineValuesOf(found.source)) return UNREADABLE;
  const { ignoreDifferences } = application.spec;
  // With RespectIgnoreDifferences, a rule that stayed would copy the live caBundle into CRDs that may not have one.
  const ignored = edit.converts
    ? including(ignoreDifferences, CONVERSION_DIFFERENCES)
    : ignoreDifferences?.filter((rule) => !CONVERSION_DIFFERENCES.some((ours) => sameJson(ours, rule)));
  const files = patchFile('Application', application.metadata, [
    ...sourceEdits(
      found,
      edit.chartVersion,
      crdValueEdits(edit.values).map((one) => withOwnOptions(one, found.source)),
    ),
    ['/spec/ignoreDifferences', ignoreDifferences, ignored],
    ...skipCrdEdits(application),
  ]);
  const isInTheWay = edit.dropsConversion && JSON.stringify(ignored ?? []).match(/spec[./]conversion/);
  const note =
    'ignoreDifferences has a rule of your own for spec.conversion, which the patch leaves. Make sure that it does not cover the Karpenter CRDs, or Argo CD may keep their old webhook.';
  return { files, notes: [...notesOn(application, found.source), ...(isInTheWay ? [note] : [])] };
}

/** The CRDs' sync options are one text, in which a team may have options of its own. */
function withOwnOptions({ path, value }: ValueEdit, source: Source): ValueEdit {
  if (path.at(-1) !== SYNC_OPTIONS) return { path, value };
  const optionsIn = (text: unknown): string[] => textOf(text)?.match(/[^,\s]+/g) ?? [];
  const options = [...optionsIn(valueAt(inlineValuesOf(source), path)), ...optionsIn(value)];
  return { path, value: [...new Map(options.map((option) => [option.split('=')[0], option])).values()].join(',') };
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
      syncOptions: ['ServerSideApply=true'],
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

function notesOn({ metadata, spec }: Application, source: Pick<Source, 'helm'>): string[] {
  const set = metadata.ownerReferences.find(({ kind }) => kind === 'ApplicationSet');
  const hasFiles = otherValuesOf(source).some((field) => field !== 'parameters');
  return [
    ...(set ? [`ApplicationSet ${set.name} generates ${metadata.name}. Edit it there, for this cluster alone.`] : []),
    ...(spec.syncPolicy?.syncOptions?.includes('Replace=true')
      ? [
          `${metadata.name} has the sync option Replace=true, with which a forced sync deletes and recreates its objects, pools included. This upgrade does not need that option, so remove it unless you do.`,
        ]
      : []),
    ...(hasFiles
      ? [
          'Its value files cannot be read from here, so the patch sets values inline. Remove the old keys from the files, and any pinned image, unless another cluster still needs them.',
        ]
      : []),
  ];
}
