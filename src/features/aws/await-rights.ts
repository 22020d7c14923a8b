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
import { attempt } from '../../observe/aws/facts.ts';
import { readHeldPolicies } from '../../observe/aws/policies.ts';
import { defineStep, DONE, type PendingChange } from '../step.ts';
import { inspectPropagation, onRole, sessionFor, type OnRole } from './role.ts';

/** It only ever reads AWS. */
export const awaitRights = defineStep({
  kind: 'AwaitRights',
  stage: 'IAMAttached',
  args: onRole.extend({ version: z.string(), rights: z.array(rightSchema), awaitPropagation: z.boolean() }),
  reversible: true,
  describe: ({ role, version }) => `Wait until role ${role} has the rights that Karpenter ${version} needs`,

  async inspect(args, context) {
    const session = await sessionFor(args, context);
    const held = await readHeldPolicies(session, args.role);
    const missing = notAllowed(args.rights, statementsIn(held), args.place);
    const refusals = [
      ...held.map(({ name, statements }) => ({
        by: `policy ${name}`,
        rights: denied(args.rights, statements, args.place),
      })),
      { by: 'its permissions boundary', rights: await beyondBoundary(session, args) },
    ].filter(({ rights }) => rights.length > 0);
    if (missing.length + refusals.length === 0) {
      return args.awaitPropagation ? inspectPropagation(args.version, context) : DONE;
    }
    const pendingChange = changeFor(args, missing, refusals);
    return { state: 'Waiting', message: pendingChange.summary, unlimited: true, pendingChange };
  },
});

async function beyondBoundary(session: AwsSession, args: OnRole & { rights: Right[] }): Promise<Right[]> {
  const arn = (await session.roles.get(args.role))?.boundaryArn;
  const boundary = arn ? await attempt(session.policies.get(arn)) : undefined;
  return boundary ? outsideBoundary(args.rights, boundary.statements, args.place) : [];
}

function changeFor(
  { role, version }: OnRole & { version: string },
  missing: readonly Right[],
  refusals: readonly { by: string; rights: Right[] }[],
): PendingChange {
  const files = Object.fromEntries(
    splitPolicy(statementsGranting(missing)).map((statements, index) => [
      `iam-policy${index > 0 ? `-${index + 1}` : ''}.json`,
      `${JSON.stringify(documentOf(statements), undefined, 2)}\n`,
    ]),
  );
  const grant = `attach ${Object.keys(files).join(' and ')} beside the present policies, for ${counted('action', actionsOf(missing))}`;
  const tasks = [
    ...(missing.length > 0 ? [grant] : []),
    ...refusals.map(({ by, rights }) => `stop ${by} from refusing ${counted('action', actionsOf(rights))}`),
  ];
  return {
    owner: 'External',
    summary: `IAM role ${role} is not ready for Karpenter ${version}: ${tasks.join('; ')}.`,
    files,
  };
}
