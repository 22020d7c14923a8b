import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { aliasOfClass } from '../../karpenter/images/alias.ts';
import { classFieldsSchema, fieldsToChange, withClassFields } from '../../karpenter/images/class-change.ts';
import { NODE_CLASS } from '../../karpenter/names.ts';
import { ownerOf, ownerOfConfig } from '../../karpenter/ownership.ts';
import { typeAt } from '../../observe/crds.ts';
import { listConfigObjects, type ConfigObject } from '../../observe/objects.ts';
import { awaitObjects } from '../handoff/pool-change.ts';
import { defineStep, DONE, toDo, type Inspection, type StepContext } from '../step.ts';
import { classChangeFor, classEditOf, noteSourceOf } from './class-handoff.ts';

const V1_CLASSES = typeAt(NODE_CLASS, 'v1');

const argsSchema = z.object({
  name: z.string(),
  alias: z.string(),
  fields: classFieldsSchema,
  /** The same fields as they were when `fields` was worked out. An edit that is made since is not overwritten. */
  replaces: classFieldsSchema.optional(),
});
type Args = z.infer<typeof argsSchema>;

export const changeClass = defineStep({
  kind: 'ChangeClass',
  args: argsSchema,
  reversible: true,
  driftsNodes: true,
  describe({ name, alias, fields }) {
    const others = Object.keys(fields).filter((key) => key !== 'amiSelectorTerms');
    return `Change EC2NodeClass ${name} to ${alias}${others.length > 0 ? `, with its ${others.join(', ')}` : ''}`;
  },

  async inspect(args, context) {
    const { name, alias, fields } = args;
    const classes = await listConfigObjects(context.kube, V1_CLASSES);
    const live = classes.find(({ metadata }) => metadata.name === name);
    if (!live) return failed(name, 'ClassNotFound', 'It has been deleted', 'Take it out of spec.nodes.images');
    if (fieldsToChange(live.spec, fields).length === 0) return ownerOf(live.raw) ? DONE : DONE_IN_PLACE;

    const edited = editedSincePlan(live, args);
    if (edited.length > 0) {
      const cause = `Its ${edited.join(' and ')} changed after this hop was planned, so the planned change would undo that`;
      return failed(
        name,
        'ClassChanged',
        cause,
        'Put that back and retry, or delete this resource and create it again',
      );
    }
    const owner = ownerOfConfig(live.raw, context.spec.karpenter.managedBy);
    if (!owner) return toDo(() => patchInPlace(context, live, args));
    const edit = classEditOf(name, [live.spec, withClassFields(live.spec, fields)], classes);
    return awaitObjects(context, classChangeFor(owner, edit, { alias, hop: context.hop }));
  },
});

/** Nothing shows whether such a class is also in a file that someone applies with kubectl. */
const DONE_IN_PLACE: Inspection = { state: 'Done', note: 'If a file declares this class, make the same change there.' };

function failed(name: string, code: string, cause: string, remedy: string): Inspection {
  return { state: 'Failed', problem: new Problem({ code, object: `${NODE_CLASS.kind} ${name}`, cause, remedy }) };
}

/** Once the class has the alias, an owner is making the change, and may get the rest right in a second commit. */
function editedSincePlan({ spec }: ConfigObject, { alias, fields, replaces }: Args): string[] {
  if (!replaces || aliasOfClass(spec) === alias) return [];
  const due = fieldsToChange(spec, fields);
  return fieldsToChange(spec, replaces).filter((key) => due.includes(key));
}

async function patchInPlace({ kube, notes }: StepContext, live: ConfigObject, { name, fields }: Args): Promise<void> {
  if (ownerOf(live.raw)) await noteSourceOf(notes, live);
  const { resourceVersion } = live.metadata;
  await kube.patch({ ...V1_CLASSES, name }, { metadata: { resourceVersion }, spec: fields });
}
