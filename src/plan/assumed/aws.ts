import type { Spec } from '../../api/spec.ts';
import type { Stage } from '../../api/status.ts';
import { attachStackPolicies, attachTemporaryPolicy } from '../../features/aws/attach-policies.ts';
import { awaitRights } from '../../features/aws/await-rights.ts';
import { removeTemporaryPolicies } from '../../features/aws/remove-temporary-policies.ts';
import { updateStack } from '../../features/aws/update-stack.ts';
import type { RegisteredStep } from '../../features/catalogue.ts';
import { hopsOf, type Hop, type Route } from '../../karpenter/hops.ts';
import { passesChange } from '../../karpenter/iam/stock-templates.ts';
import { minorOf } from '../../karpenter/releases.ts';

// The AWS steps of a route, for a role and a stack that are as the present release's template made them. They have no
// arguments, since those come from the account, and so they can be shown and never run.

type Owner = Spec['aws']['managedBy'];

function outline(
  kind: { kind: RegisteredStep['kind']; stage?: Stage },
  hop: string,
  description: string,
): RegisteredStep {
  const reversible = kind.kind !== updateStack.kind;
  return {
    kind: kind.kind,
    component: 'Karpenter',
    hop,
    stage: kind.stage ?? 'IAMAttached',
    description,
    reversible,
    args: undefined,
  };
}

export function assumedAttachSteps({ from, to }: Hop, owner: Owner): RegisteredStep[] {
  if (minorOf(from) === minorOf(to)) return [];
  const rights = `the rights that Karpenter ${to} needs`;
  if (owner === 'External') return [outline(awaitRights, to, `Wait until the controller's role has ${rights}`)];
  return passesChange('addsRights', from, to)
    ? [outline(attachTemporaryPolicy, to, `Attach a temporary policy with ${rights}`)]
    : [];
}

export function assumedFinishingSteps(route: Route, owner: Owner): RegisteredStep[] {
  const { from, target } = route;
  if (owner === 'External' || !passesChange('template', from, target)) return [];
  const attaching = hopsOf(route).filter((hop) => assumedAttachSteps(hop, owner).length > 0);
  const needsBridge = passesChange('removesPolicies', from, target) && attaching.at(-1)?.to !== target;
  const steps = [
    needsBridge && outline(attachTemporaryPolicy, target, "Attach a temporary policy while the stack's are replaced"),
    outline(updateStack, target, `Update the stack to the template of ${target}`),
    passesChange(route.direction === 'up' ? 'addsPolicies' : 'removesPolicies', from, target) &&
      outline(attachStackPolicies, target, "Attach the stack's new policies to the controller's role"),
    (needsBridge || attaching.length > 0) &&
      outline(
        removeTemporaryPolicies,
        target,
        'Remove the temporary policies, once the role has the same rights without',
      ),
  ];
  return steps.filter((step) => step !== false);
}
