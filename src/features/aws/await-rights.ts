import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { documentOf, splitPolicy } from '../../karpenter/iam/policy.ts';
import {
  actionsOf,
  denied,
  notAllowed,
  outsideBoundary,
  rightSchema,
  statementsGranting,
  statementsIn,
  type Right,
} from '../../karpenter/iam/rights.ts';
import { moduleAdvice } from '../../karpenter/iam/terraform-module.ts';
import { attempt } from '../../observe/aws/facts.ts';
import { readHeldPolicies } from '../../observe/aws/roles.ts';
import { defineStep, DONE, type PendingChange } from '../step.ts';
import { inspectPropagation, onRole, sessionFor, type OnRole } from './role.ts';

const argsSchema = onRole.extend({
  version: z.string(),
  rights: z.array(rightSchema),
  /** What the role had of the rights of the release that runs until the rollout, and that a rollback returns to. */
  running: z.object({ version: z.string(), rights: z.array(rightSchema) }).default({ version: '', rights: [] }),
  awaitPropagation: z.boolean(),
});

/** It only ever reads AWS. */
export const awaitRights = defineStep({
  kind: 'AwaitRights',
  guards: 'change',
  stage: 'IAMAttached',
  args: argsSchema,
  reversible: true,
  describe: ({ role, version }) => `Wait until role ${role} has the rights that Karpenter ${version} needs`,

  async inspect(args, context) {
    const session = await sessionFor(args, context);
    const held = await readHeldPolicies(session, args.role);
    const missing = notAllowed(args.rights, statementsIn(held), args.place);
    const lost = notAllowed(args.running.rights, statementsIn(held), args.place);
    const refusals = [
      ...held.map(({ name, statements }) => ({
        by: `policy ${name}`,
        rights: denied(args.rights, statements, args.place),
      })),
      { by: 'its permissions boundary', rights: await beyondBoundary(session, args) },
    ].filter(({ rights }) => rights.length > 0);
    if (missing.length + lost.length + refusals.length === 0) {
      return args.awaitPropagation ? inspectPropagation(args.version, context) : DONE;
    }
    const names = [args.role, ...held.map(({ name }) => name)];
    const advice = moduleAdvice(names, { running: args.running.version || args.version, next: args.version });
    const pendingChange = changeFor(args, { missing, lost }, refusals);
    if (advice.length > 0) pendingChange.files['README.txt'] = `${advice.join('\n')}\n`;
    return { state: 'Waiting', message: pendingChange.summary, unlimited: true, pendingChange };
  },
});

async function beyondBoundary(session: AwsSession, args: OnRole & { rights: Right[] }): Promise<Right[]> {
  const arn = (await session.roles.get(args.role))?.boundaryArn;
  const boundary = arn ? await attempt(session.policies.get(arn)) : undefined;
  return boundary ? outsideBoundary(args.rights, boundary.statements, args.place) : [];
}

function changeFor(
  { role, version, running }: z.infer<typeof argsSchema>,
  { missing, lost }: Record<'missing' | 'lost', readonly Right[]>,
  refusals: readonly { by: string; rights: Right[] }[],
): PendingChange {
  const wanted = [...lost, ...missing];
  const files = Object.fromEntries(
    splitPolicy(statementsGranting(wanted)).map((statements, index) => [
      `iam-policy${index > 0 ? `-${index + 1}` : ''}.json`,
      `${JSON.stringify(documentOf(statements), undefined, 2)}\n`,
    ]),
  );
  const grant = `attach ${Object.keys(files).join(' and ')} beside the present policies, for ${counted('action', actionsOf(wanted))}`;
  const tasks = [
    ...(wanted.length > 0 ? [grant] : []),
    ...refusals.map(({ by, rights }) => `stop ${by} from refusing ${counted('action', actionsOf(rights))}`),
  ];
  const sentences = [
    lost.length > 0 &&
      `Karpenter ${running.version}, which runs now, has lost ${counted('action', actionsOf(lost))} and may be unable to launch nodes.`,
    `IAM role ${role} is not ready for Karpenter ${version}: ${tasks.join('; ')}.`,
    wanted.length > 0 &&
      'That is only what is missing, so remove no policy. After the run, `karpenter-upgrade iam-policy --controller` prints a whole one.',
  ];
  return { owner: 'External', id: `${version}-rights`, summary: sentences.filter(Boolean).join(' '), files };
}
