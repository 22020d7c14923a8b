import { z } from 'zod';
import { millisecondsOf, timestampOf } from '../../lib/units.ts';
import { defineNote, defineStep, DONE, toDo, waiting, type PendingChange } from '../step.ts';
import { askEks, controlPlaneSchema, inspectRetreat, inspectUpdate, isBehind } from './control-plane.ts';

const LOOK_EVERY_MS = 2500;

/** `before` and `after` are sentences on the add-ons and node groups that go with it. */
const argsSchema = controlPlaneSchema.extend({ before: z.array(z.string()), after: z.array(z.string()) });

export const awaitControlPlane = defineStep({
  kind: 'AwaitControlPlane',
  driftsNodes: true,
  reversible: true,
  args: argsSchema,
  describe: ({ minor }) => `Wait until the cluster's owner has upgraded the control plane to ${minor}`,

  async inspect(args, context) {
    const version = await context.kube.serverVersion();
    if (isBehind(version, args)) {
      const message = `Upgrade the control plane to ${args.minor}. It runs ${version}, and the nodes are held.`;
      return waiting(message, { pendingChange: changeFor(args), recheckInMs: LOOK_EVERY_MS });
    }
    if (['Updating', 'Behind'].includes((await askEks(args, context)) ?? ''))
      return waiting('EKS has not finished the upgrade yet', { unlimited: true, recheckInMs: LOOK_EVERY_MS });
    return args.after.length > 0 ? { state: 'Done', note: `Left for you: ${args.after.join(' ')}` } : DONE;
  },
});

function changeFor({ minor, before, after }: z.infer<typeof argsSchema>): PendingChange {
  const summary = `Upgrade the control plane to ${minor}`;
  const upgrade = `${summary}, with the tool that owns the cluster. If that is Terraform, use nothing else, or its next apply would try to undo the upgrade.`;
  const list = [...before, upgrade, ...after].map((text, index) => `${index + 1}. ${text}\n`).join('');
  const end =
    "The run goes on by itself once the control plane has moved. Leave Karpenter's nodes to it, and go no further than this minor.";
  const files = { 'README.txt': `${summary}\n\n${list}\n${end}\n` };
  return { owner: "the cluster's owner", summary, id: `kubernetes-${minor}`, files };
}

export const bake = defineStep({
  kind: 'Bake',
  driftsNodes: true,
  interruptible: true,
  reversible: true,
  args: controlPlaneSchema.extend({ duration: z.string() }),
  describe: ({ duration }) => `Keep the old nodes for ${duration}, while EKS can still take the control plane back`,

  async inspect(args, context) {
    const { notes, clock, spec } = context;
    const retreat = await inspectRetreat(args, context);
    if (retreat) return retreat;
    const note = defineNote(`bake ${args.minor}`, z.number());
    const [start, now] = [notes.read(note), clock.now().getTime()];
    if (start === undefined) return toDo(() => notes.write(note, now));
    const end = start + millisecondsOf(spec.kubernetes?.bake ?? args.duration);
    if (now >= end) return (await inspectUpdate(args, context)) ?? DONE;
    const message = `The control plane runs ${args.minor}. The old nodes stay until ${timestampOf(new Date(end))}.`;
    return waiting(message, { unlimited: true, pause: 'Baking', recheckInMs: LOOK_EVERY_MS });
  },
});
