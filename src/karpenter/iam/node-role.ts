import { editYaml, type YamlEdit } from '../../lib/yaml/index.ts';
import { nameOf } from './policy.ts';
import { fingerprintOf, parseTemplate, renderProperties, ROLE, type StackScope, type Template } from './template.ts';

// The template of 1.4 swaps the node role's AmazonEC2ContainerRegistryReadOnly for PullOnly. Neither contains the
// other, and pods that use the node's role, such as Flux's, depend on the difference. So an update keeps both.
const REGISTRY_POLICY = /:policy\/AmazonEC2ContainerRegistry(Read|Pull)Only$/;

/** A managed policy, or an inline one by its name, that a template gives to one of its roles. */
export interface RolePolicy {
  logicalId: string;
  policy: string;
}

/** What roles that both templates have would lose on the way from one to the other. */
export function rolePoliciesDropped(from: Template, to: Template, scope: StackScope): RolePolicy[] {
  return Object.keys(from.Resources)
    .filter((logicalId) => [from, to].every(({ Resources }) => Resources[logicalId]?.Type === ROLE))
    .flatMap((logicalId) => {
      const staying = policiesOfRole(to, logicalId, scope);
      const dropped = policiesOfRole(from, logicalId, scope).filter((policy) => !staying.includes(policy));
      return dropped.map((policy) => ({ logicalId, policy }));
    });
}

function policiesOfRole(template: Template, logicalId: string, scope: StackScope): string[] {
  const { ManagedPolicyArns, Policies } = renderProperties(template, logicalId, scope);
  const policies = [ManagedPolicyArns ?? [], Policies ?? []].flat();
  return policies.map((policy) => (typeof policy === 'string' ? policy : JSON.stringify(policy)));
}

/** The template that a stack is updated to: the release's own text, with a line for each policy that is kept. */
export interface UpdateTemplate {
  text: string;
  template: Template;
  fingerprint: string;
  kept: RolePolicy[];
}

export function templateForUpdate(live: Template, releaseText: string, scope: StackScope): UpdateTemplate {
  const release = parseTemplate(releaseText);
  const kept = rolePoliciesDropped(live, release, scope).filter(({ policy }) => REGISTRY_POLICY.test(policy));
  const edits = kept.map(({ logicalId, policy }, index): YamlEdit => {
    const earlier = kept.slice(0, index).filter((other) => other.logicalId === logicalId);
    const end = managedPoliciesIn(release, logicalId).length + earlier.length;
    return { op: 'set', path: ['Resources', logicalId, 'Properties', 'ManagedPolicyArns', end], value: policy };
  });
  const text = edits.length > 0 ? editYaml(releaseText, edits) : releaseText;
  const template = edits.length > 0 ? parseTemplate(text) : release;
  return { text, template, fingerprint: fingerprintOf(template), kept };
}

function managedPoliciesIn({ Resources }: Template, logicalId: string): unknown[] {
  return [Resources[logicalId]?.Properties.ManagedPolicyArns ?? []].flat();
}

/** The template without the lines that an earlier update added, which alone are plain ARNs. */
export function withoutKeptPolicies(template: Template): Template {
  const bare = structuredClone(template);
  for (const { Properties } of Object.values(bare.Resources)) {
    if (!Array.isArray(Properties.ManagedPolicyArns)) continue;
    const isKept = (policy: unknown): boolean => typeof policy === 'string' && REGISTRY_POLICY.test(policy);
    Properties.ManagedPolicyArns = Properties.ManagedPolicyArns.filter((policy) => !isKept(policy));
  }
  return bare;
}

export function describeKept({ policy }: RolePolicy): string {
  return `keeps ${nameOf(policy)}, which the release's own template drops, since pods may use the node's role`;
}
