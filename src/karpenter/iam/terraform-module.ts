// The controller's role as modules/karpenter of terraform-aws-modules/eks makes it.
import semver from 'semver';
import { hasReached } from '../releases.ts';

/** Its default names for the role and the policy, with the timestamp and counter that Terraform adds to a prefix. */
const DEFAULT_NAME = /^Karpenter(Controller|IRSA-.+)-\d{18}[\da-f]{8}$/;

/** The module whose own policy is enough, for the releases before each bound. */
const MODULES: [before: string, module: string][] = [
  ['1.3.0', '20.37.2'],
  ['1.11.0', '21.3.1'],
  ['1.12.0', '21.18.0'],
  ['1.15.0', '21.19.0'],
];

const ADD_BESIDE =
  "Put the missing rights in an aws_iam_policy, and pass its ARN in the module's variable iam_role_policies (policies before v20). That takes nothing from the running controller.";
const NOT_BEFORE_V1 =
  'Do not set enable_v1_permissions or move to v21 of the module until Karpenter 1.0 runs: either replaces the policy, and an earlier controller can then launch nothing.';
const V21 =
  'v21 needs AWS provider 6, and drops IRSA for EKS Pod Identity, so move the controller to Pod Identity first.';

/** Empty for a role that shows no sign of the module. `names` are those of the role and its policies. */
export function moduleAdvice(names: readonly string[], { running, next }: { running: string; next: string }): string[] {
  if (!names.some((name) => DEFAULT_NAME.test(name))) return [];
  return [
    'By its names, this role comes from terraform-aws-modules/eks.',
    ADD_BESIDE,
    ...(hasReached(running, 'beta+v1') ? [] : [NOT_BEFORE_V1]),
    ...replacementOf(next),
  ];
}

function replacementOf(version: string): string[] {
  const [, module] = MODULES.find(([before]) => semver.lt(version, before)) ?? [];
  if (module === undefined || !hasReached(version, 'beta+v1')) return [];
  const isV21 = semver.major(module) > 20;
  const variable = isV21 ? '' : ' with enable_v1_permissions = true';
  const advice = `Once Karpenter ${version} runs, v${module} of the module${variable} grants all that it needs, and the added policy can go.`;
  return isV21 ? [advice, V21] : [advice];
}
