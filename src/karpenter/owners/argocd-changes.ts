// A change of a chart, said as edits to an Argo CD Application.
import { sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { rewriteYaml, toYaml } from '../../lib/yaml/index.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../names.ts';
import { keyOf, textOf } from '../values/tree.ts';
import { APPLICATIONS, chartSourceOf, inlineValuesOf, otherValuesOf, wrapperSourceOf } from './argocd-application.ts';
import type { Application, Source } from './argocd-application.ts';
import { editOf, withEdits, withIgnoreEdit, type ChartEdit, type ValueEdit } from './edits.ts';
import type { Proposal } from './owner.ts';

export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

const UNREADABLE_NOTE =
  'There is no patch, because helm.values in the Application cannot be read as a YAML map. Correct that text first.';
const OWN_RULE_NOTE =
  'ignoreDifferences has a rule of your own for spec.conversion, which the patch leaves. Make sure that it does not cover the Karpenter CRDs, or Argo CD may keep their old webhook.';

export function changeChart(application: Application, edit: ChartEdit): Proposal | undefined {
  const source = chartSourceOf(application, edit.name);
  if (!source) return undefined;
  const inline = inlineValuesOf(source);
  if (!inline) return { edits: [], isComplete: false, notes: [UNREADABLE_NOTE] };
  const change = editOf(APPLICATIONS.kind, application, (copy) => {
    const helm = editedValues(source.helm, inline, edit.valueEdits);
    Object.assign(chartSourceOf(copy, edit.name) ?? {}, { targetRevision: edit.version, helm });
    skipCrds(chartSourceOf(copy, CONTROLLER_CHART));
    copy.spec.ignoreDifferences = withIgnoreEdit(copy.spec.ignoreDifferences, edit.ignore);
  });
  return {
    edits: [change],
    isComplete: true,
    notes: [...notesOn(application, source), ...ruleNotes(application, edit)],
  };
}

export function changeGitSource(application: Application, edit: ChartEdit): Proposal {
  const change = editOf(APPLICATIONS.kind, application, (copy) => {
    if (edit.name === CONTROLLER_CHART) skipCrds(wrapperSourceOf(copy));
    copy.spec.ignoreDifferences = withIgnoreEdit(copy.spec.ignoreDifferences, edit.ignore);
  });
  const notes = [...notesOn(application, {}), ...ruleNotes(application, edit)];
  return { edits: [change], isComplete: false, isWrapped: wrapperSourceOf(application) !== undefined, notes };
}

/** With RespectIgnoreDifferences, a rule that stayed would copy the live caBundle into CRDs that may not have one. */
function ruleNotes({ spec }: Application, { name, ignore }: ChartEdit): string[] {
  const own = JSON.stringify(withIgnoreEdit(spec.ignoreDifferences, ignore) ?? []);
  return name === CRD_CHART && ignore?.remove.length && /spec[./]conversion/.test(own) ? [OWN_RULE_NOTE] : [];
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
export function addCrdSource(controller: Application, name: string, edit: ChartEdit): Proposal | undefined {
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
    ignoreDifferences: withIgnoreEdit(undefined, edit.ignore),
  };
  const metadata = { name, namespace: controller.metadata.namespace };
  const note = `The CRDs get an Application of their own, ${name}, and ${controller.metadata.name} must skip them. Its project must allow that chart.`;
  return {
    edits: [editOf(APPLICATIONS.kind, controller, (copy) => skipCrds(chartSourceOf(copy, CONTROLLER_CHART)))],
    isComplete: true,
    newSource: [{ apiVersion: APPLICATIONS.apiVersion, kind: APPLICATIONS.kind, metadata, spec }],
    notes: [note, ...notesOn(controller, {})],
  };
}

function skipCrds(source: Source | undefined): void {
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
