// IAM's SimulatePrincipalPolicy, which moto lacks.
import { nameInArn } from './account.ts';
import { AwsError } from './aws-error.ts';
import type { Caller } from './iam.ts';
import { type Context, conditionKeysOf, evaluate } from './policy.ts';
import { pageOf, type Params, queryReply, type Reply, stringsIn } from './query.ts';
import type { World } from './world.ts';

export const SIMULATE = 'SimulatePrincipalPolicy';

function contextIn(params: Params): Context {
  const context: Context = {};
  for (const [key, name] of Object.entries(params)) {
    const entry = /^(ContextEntries\.member\.\d+)\.ContextKeyName$/.exec(key)?.[1];
    if (entry) context[name] = stringsIn(params, `${entry}.ContextKeyValues`);
  }
  return context;
}

function simulate({ callers, faults }: World, params: Params): object {
  const { PolicySourceArn = '', Marker } = params;
  if (!/^arn:[\w-]+:iam::\d+:role\//.test(PolicySourceArn)) {
    throw new AwsError(
      'InvalidInput',
      `Invalid Entity Arn: ${PolicySourceArn} does not clearly define entity type and name.`,
    );
  }
  const documents = callers.policiesOf(nameInArn(PolicySourceArn));
  // The simulator knows only the keys that it is given.
  const context = contextIn(params);
  const resources = stringsIn(params, 'ResourceArns');
  const results = stringsIn(params, 'ActionNames').flatMap((action) =>
    (resources.length > 0 ? resources : ['*']).map((resource) => {
      const barred = callers.scpDenies(action);
      return {
        EvalActionName: action,
        EvalResourceName: resource,
        EvalDecision: barred ? 'explicitDeny' : evaluate(documents, { action, resource, context }),
        MissingContextValues: conditionKeysOf(documents).filter((key) => !(key in context)),
        OrganizationsDecisionDetail: { AllowedByOrganizations: !barred },
      };
    }),
  );
  const { items, next } = pageOf(results, Marker, faults.pageSize);
  return { EvaluationResults: items, IsTruncated: next !== undefined, Marker: next };
}

export function callSimulator(world: World, caller: Caller, params: Params): Promise<Reply> {
  const resource = params.PolicySourceArn ?? '*';
  return world.log.record({ service: 'iam', action: SIMULATE, resource, caller: caller.name }, () => {
    caller.authorize({ action: `iam:${SIMULATE}`, resource });
    return { result: queryReply(SIMULATE, simulate(world, params)), effective: false };
  });
}
