// What the API server's answer to a dry run means for the run.
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import type { DryRun, Purpose } from '../planning/dry-runs.ts';

export const writeRefused = findingKind(
  'WriteRefused',
  'Blocker',
  'In a server-side dry run, the cluster refused an object that the run will create or change.',
);
export const dryRunInconclusive = findingKind(
  'DryRunInconclusive',
  'Warning',
  'Some of what the run will write could not be tried, because the caller may not write it or the API server gave no verdict.',
);

export interface Rejection extends DryRun {
  /** As `Kind namespace/name`. */
  label: string;
  verb: 'create' | 'patch';
  status: number;
  cause: string;
}

/** The admission controller that a message comes from, and what its owner can do. */
const REFUSERS: { kind: string; text: RegExp; seesCaller?: true; remedy: (namespace: string) => string }[] = [
  {
    kind: 'webhook',
    seesCaller: true,
    text: /admission webhook ".*" denied/,
    remedy: () => 'have the policy behind that webhook exempt it',
  },
  { kind: 'policy', seesCaller: true, text: /ValidatingAdmissionPolicy/, remedy: () => 'have that policy exempt it' },
  {
    kind: 'quota',
    text: /(exceeded|failed) quota|(insufficient|status unknown for) quota/,
    remedy: (namespace) => `change the ResourceQuota:\nkubectl describe resourcequota -n ${namespace}`,
  },
  {
    kind: 'limits',
    text: /(usage|request ratio) per (Container|Pod)/,
    remedy: (namespace) => `change the LimitRange:\nkubectl describe limitrange -n ${namespace}`,
  },
  {
    kind: 'security',
    text: /violates PodSecurity/,
    remedy: (namespace) =>
      `change the Pod Security level of the namespace:\nkubectl get namespace ${namespace} --show-labels`,
  },
];

const LACKS_RIGHTS =
  /cannot (create|patch) resource|attempting to grant RBAC|cannot set (blockOwnerDeletion|an ownerRef)/;
// The running release would judge a later one's objects, and its webhooks are gone or replaced by then.
const OWN_WEBHOOK = /admission webhook "[^"]*karpenter\.(sh|k8s\.aws)"/;

const PURPOSES: Record<Purpose, { what: (rejection: Rejection) => string; remedy: string }> = {
  secret: {
    what: ({ namespace }) => `a new Secret in the namespace ${namespace}, where the run keeps its records`,
    remedy: 'Make room for Secrets there',
  },
  probePod: {
    what: ({ namespace }) => `the probe's Pod in the namespace ${namespace}`,
    remedy: 'Set the labels, image or resources that it needs in spec.verify.probe',
  },
  probePool: {
    what: ({ source }) => `the probe's copy of ${source}`,
    remedy: 'Name another pool in spec.verify.probe.nodePool',
  },
  converted: {
    what: ({ label }) => `${label}, which the run makes from an existing one`,
    remedy: 'Correct the object that it is made from',
  },
  replacement: {
    what: ({ source }) => `a NodeClaim to replace a node of ${source}`,
    remedy: 'Correct that pool, or set spec.nodes.replace to None',
  },
  canary: {
    what: ({ label, source }) => `${label}, which the run makes to try the new image of ${source}`,
    remedy: 'Correct that class or its pool',
  },
  image: { what: ({ source }) => `the new image of ${source}`, remedy: 'Name another alias in spec.nodes.images' },
  crd: { what: ({ label }) => label, remedy: 'Set spec.karpenter.managedBy to External to apply the change yourself' },
  chart: { what: ({ label, hop }) => `${label} of the ${hop} chart`, remedy: "Change Karpenter's Helm values to suit" },
  controllerPod: {
    what: ({ source, hop }) => `the pods of ${source} at ${hop}`,
    remedy: "Change Karpenter's Helm values to suit",
  },
};

type Verdict = 'refused' | 'unknown' | 'harmless';

function verdictOn(rejection: Rejection, isOperator: boolean): Verdict {
  const { purpose, cause } = rejection;
  const refuser = REFUSERS.find(({ text }) => text.test(cause))?.kind;
  // A bare pod beside the running ones differs from the ReplicaSet's in its owner, its author and its use of quota.
  if (purpose === 'controllerPod') return refuser === 'limits' || refuser === 'security' ? 'refused' : 'harmless';
  if (purpose === 'chart' && OWN_WEBHOOK.test(cause)) return 'harmless';
  return refuser ? 'refused' : verdictOutsideAdmission(rejection, isOperator);
}

function verdictOutsideAdmission({ verb, status, cause }: Rejection, isOperator: boolean): Verdict {
  if (LACKS_RIGHTS.test(cause)) return isOperator && verb === 'create' ? 'refused' : 'unknown';
  // The namespace is not there until the operator is installed, or the object is there already.
  if (status === 404 || status === 409) return 'harmless';
  // An authorizer other than RBAC words its 403 in its own way.
  if (![400, 422].includes(status) || cause.includes('does not support dry run')) return 'unknown';
  // Helm's patch is not the one that was tried, so that one's being invalid says nothing.
  return verb === 'create' ? 'refused' : 'harmless';
}

// A policy may tell callers apart, and a person's refusal is not always the operator's.
const TRIED_AS_USER =
  ' That was tried under your name. If the policy exempts the operator, apply the resource or use start --no-plan, and the operator tries it under its own.';

function findingOf(rejection: Rejection, isOperator: boolean): Finding {
  const { purpose, hop, namespace, cause } = rejection;
  const { what, remedy } = PURPOSES[purpose];
  const refuser = REFUSERS.find(({ text }) => text.test(cause));
  const other = refuser?.remedy(namespace);
  const doubt = !isOperator && refuser?.seesCaller ? TRIED_AS_USER : '';
  return writeRefused.found({
    hop,
    message: `The cluster would refuse ${what(rejection)}: ${cause}`,
    remedy: LACKS_RIGHTS.test(cause)
      ? "Grant the operator's ServiceAccount that right, with rbac.extraRules in its chart."
      : `${remedy}${other ? `, or ${other}` : ''}${other?.includes('\n') ? '' : '.'}${doubt}`,
  });
}

/** `isOperator` says that the dry runs were made with the rights that the run will have. */
export function checkRejections(rejections: Rejection[], isOperator: boolean): Finding[] {
  // Each hop's chart has much the same objects, and the first hop that is refused stands for the rest.
  const judgedAs = (verdict: Verdict): Rejection[] => {
    const matching = rejections.filter((rejection) => verdictOn(rejection, isOperator) === verdict);
    const groups = Map.groupBy(matching, ({ label, source }) => `${label} ${source}`);
    return [...groups.values()].flatMap((same) => same.slice(0, 1));
  };
  const refused = judgedAs('refused').map((rejection) => findingOf(rejection, isOperator));
  const unknown = judgedAs('unknown');
  const [first] = unknown;
  if (!first) return refused;
  const kinds = [...new Set(unknown.map(({ object }) => String(object.kind)))];
  const warning = dryRunInconclusive.found({
    message: `The run writes ${counted('kind', kinds)} of object that could not be tried in a dry run: ${first.cause}`,
    remedy: isOperator
      ? 'Correct what the message names, or the run may meet the same error when it writes.'
      : 'Nothing is needed: the operator tries them with its own rights before it changes anything.',
  });
  return [...refused, warning];
}
