// A change of a class's image as a commit for its owner: one that the run waits for, or one that it owes afterwards.
import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { aliasOfClass } from '../../karpenter/images/alias.ts';
import { classFieldsSchema, imageFieldsOf } from '../../karpenter/images/class-change.ts';
import { NODE_CLASS } from '../../karpenter/names.ts';
import type { ClassEdit } from '../../karpenter/owners/edits.ts';
import { isTerraform, ownerOf, typeOfOwner, type Owner } from '../../karpenter/ownership.ts';
import { hashOf, pickBy, sameJson, type JsonObject } from '../../lib/json.ts';
import { readConfigObjects, type ConfigObject } from '../../observe/objects.ts';
import type { FollowUp } from '../handoff/follow-ups.ts';
import { classFileOf, classFilesOf, namesOf, pendingChangeOf, type Heading } from '../handoff/publication.ts';
import { defineNote, type Notes, type PendingChange, type StepContext } from '../step.ts';

type Explanation = NonNullable<PendingChange['explanation']>;

/** `classes` are all of the cluster's. */
export function classEditOf(name: string, [from, to]: [JsonObject, JsonObject], classes: ConfigObject[]): ClassEdit {
  const differs = (_value: unknown, key: string): boolean => !sameJson(from[key], to[key]);
  const others = classes.filter(({ metadata }) => metadata.name !== name);
  const otherAliases = [...new Set(others.flatMap(({ spec }) => aliasOfClass(spec) ?? []))];
  return { name, before: pickBy(from, differs), after: pickBy(to, differs), otherAliases };
}

/** The hop is named after the alias that it moves the class to, so any other alias is the way back. */
export function classChangeFor(
  owner: Owner,
  edit: ClassEdit,
  { alias, hop }: Record<'alias' | 'hop', string>,
): PendingChange {
  const isWayBack = hop.startsWith(`${edit.name}=`) && hop !== `${edit.name}=${alias}`;
  const words = `${edit.name.slice(0, 60)}-${isWayBack ? 'back-to-' : ''}${alias}`.replace(/[^a-z0-9]+/gi, '-');
  const id = `${words}-${hashOf([hop, edit.name, alias]).slice(0, 6)}`;
  const explanation = isWayBack ? explainWayBack(edit, alias) : explainWayForward(edit, alias);
  const summary = `In EC2NodeClass ${edit.name}, ${editsInWords(edit)}.`;
  return pendingChangeOf({ owners: [owner], classes: [edit] }, { id, summary, explanation }, notesFor([owner], [edit]));
}

/** Of the values it names only the alias, since user data may hold secrets. */
function editsInWords({ before, after }: ClassEdit): string {
  const alias = aliasOfClass(after);
  const edits = Object.keys({ ...before, ...after }).map((key) => {
    if (key === 'amiSelectorTerms' && alias) return `set the alias to ${alias}`;
    return after[key] === undefined ? `remove ${key}` : `set ${key} exactly as published`;
  });
  return edits.join(', and ');
}

const IN_PLACE = 'The class is changed in place and keeps its name.';

function explainWayForward({ name, before, after }: ClassEdit, alias: string): Explanation {
  const from = aliasOfClass(before);
  const others = Object.keys({ ...before, ...after }).filter((key) => key !== 'amiSelectorTerms');
  const also = others.length > 0 ? ` That image also needs the change to ${others.join(', ')}.` : '';
  return {
    title: `Move EC2NodeClass ${name} to ${alias}`,
    why: `The nodes of EC2NodeClass ${name} are to move ${from ? `from ${from} ` : ''}to ${alias}.${also}`,
    safety: `${IN_PLACE} The run holds its nodes, so merging replaces none by itself. Nodes that launch afterwards get the new image.`,
    next: 'Once this is live, the run replaces one node, and then the rest in waves. If workloads do worse on the new image, it stops and asks for a commit that puts the old one back.',
  };
}

function explainWayBack({ name, before }: ClassEdit, alias: string): Explanation {
  return {
    title: `Put EC2NodeClass ${name} back to ${alias}`,
    why: `The run is undoing the move of EC2NodeClass ${name} to ${aliasOfClass(before) ?? 'another image'}. Until this is live, every node that launches from the class gets that image.`,
    safety: `${IN_PLACE} It gets back the fields that it had before, so the nodes that have not moved stay.`,
    next: 'Once this is live, the run replaces the nodes that got the other image, and ends.',
  };
}

function notesFor(owners: Owner[], edits: ClassEdit[]): string[] {
  return [
    ...edits.map(
      (edit) =>
        `In the source of EC2NodeClass ${edit.name}, ${editsInWords(edit)}. ${classFileOf(edit.name)} has the values. Make all of it one commit, and keep the class's name.`,
    ),
    'If another class or another cluster reads the same value, give this class one of its own first. Nothing holds their nodes.',
    // Terraform's own instructions are about a change of the apiVersion.
    ...owners.flatMap((owner) =>
      isTerraform(owner) ? 'Apply only a plan that destroys nothing.' : (typeOfOwner(owner).poolInstructions ?? []),
    ),
  ];
}

/** By name, what the sources still say of the classes that have an owner and were changed in place. */
const SOURCES = defineNote('classSources', z.record(z.string(), classFieldsSchema));

/** Only the first change counts: the source knows nothing of the later ones either. */
export async function noteSourceOf(notes: Notes, { metadata: { name }, spec }: ConfigObject): Promise<void> {
  const sources = notes.read(SOURCES) ?? {};
  if (!Object.hasOwn(sources, name)) await notes.write(SOURCES, { ...sources, [name]: imageFieldsOf(spec) });
}

/** Adds the classes that the run has changed in place to the commit that is owed for the charts, if there is one. */
export async function withClassCatchUp(
  { kube, notes }: Pick<StepContext, 'kube' | 'notes'>,
  ofCharts: FollowUp | undefined,
): Promise<FollowUp | undefined> {
  const sources = new Map(Object.entries(notes.read(SOURCES) ?? {}));
  const classes = sources.size > 0 ? await readConfigObjects(kube, NODE_CLASS) : [];
  const owed = classes.flatMap(({ metadata: { name }, spec, raw }) => {
    const [source, owner] = [sources.get(name), ownerOf(raw)];
    if (!source || !owner || aliasOfClass(source) === aliasOfClass(spec)) return [];
    return { owner, edit: classEditOf(name, [source, imageFieldsOf(spec)], classes) };
  });
  if (owed.length === 0) return ofCharts;
  const [owners, edits] = [owed.map(({ owner }) => owner), owed.map(({ edit }) => edit)];
  const own = pendingChangeOf({ owners, classes: edits }, catchUpHeading(edits), notesFor(owners, edits));
  // A class looks the same before and after its owner has caught up.
  if (ofCharts?.change.purpose !== 'CatchUp') return { change: own, isObservable: false };
  return { ...ofCharts, change: joined(ofCharts.change, own) };
}

function catchUpHeading(edits: ClassEdit[]): Heading {
  const moves = edits.map(({ name, after }) => `${name} on ${aliasOfClass(after) ?? 'other images'}`);
  const classes = counted(NODE_CLASS.kind, moves);
  const explanation = {
    title: 'Match the node images that run already',
    why: `A run has changed ${classes} in place. Until this is merged, applying the source would put the old image back, and Karpenter would replace those nodes again with nothing to stage it.`,
    safety: 'It declares the fields that are live now, so applying it replaces no node.',
    next: 'Apply it once. After that, the source and the cluster agree.',
  };
  const summary = `Bring the source to ${classes}. Applying it as it is would put the old image back.`;
  return { id: 'images-catch-up', purpose: 'CatchUp', summary, explanation };
}

function joined(charts: PendingChange, classes: PendingChange): PendingChange {
  const owners = [charts, classes].flatMap((change) => change.edits?.owners ?? []);
  const edits = { ...charts.edits, owners, classes: classes.edits?.classes };
  const readme = [charts, classes].map(({ files }) => files['README.txt']).join('\n');
  const why = [charts, classes].map(({ explanation }) => explanation?.why).join(' ');
  return {
    ...charts,
    owner: namesOf(owners),
    summary: `${charts.summary} ${classes.summary}`,
    explanation: charts.explanation && { ...charts.explanation, why },
    files: { ...charts.files, ...classFilesOf(edits), 'README.txt': readme },
    edits,
  };
}
