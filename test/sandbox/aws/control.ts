// What tests ask of the account, served as POST /_sandbox/<name> with the arguments as a JSON list.
import { arnOf, nameInArn } from './account.ts';
import type { AwsCall } from './call-log.ts';
import type { CloudFormation } from './cloudformation/api.ts';
import { definitionFrom } from './cloudformation/definition.ts';
import type { Stack } from './cloudformation/stack.ts';
import type { Cloud, Image, ImageSelector, Instance } from '../contracts.ts';
import type { Eks } from './eks/index.ts';
import type { EksState } from './eks/state.ts';
import { type Faults, noFaults } from './faults.ts';
import { documentsOf } from './iam.ts';
import type { Publication } from './images/catalogue.ts';
import { type AccessRequest, evaluate, type PolicyDocument } from './policy.ts';
import { type Params, tagParams } from './query.ts';
import type { World } from './world.ts';

export interface StackSummary {
  status: string;
  template: string;
  parameters: Record<string, string>;
  tags: Record<string, string>;
  roleArn: string | undefined;
  /** Physical ids by logical id. */
  resources: Record<string, string>;
  changeSets: string[];
}

export interface StackEdit {
  template?: string;
  parameters?: Record<string, string>;
  tags?: Record<string, string>;
  roleArn?: string;
}

export interface Control {
  /** Every call so far, oldest first. */
  calls(): Promise<AwsCall[]>;
  clearCalls(): Promise<void>;
  /** Leaves the other faults as they are. */
  setFaults(faults: Partial<Faults>): Promise<void>;
  clearFaults(): Promise<void>;
  instances(): Promise<Instance[]>;
  images(selector?: ImageSelector): Promise<Image[]>;
  /** Publishes a release, such as `v20250101`, which `@latest` then stands for. Without a family, of AL2 and AL2023. */
  releaseImage(release: string, only?: Omit<Publication, 'release'>): Promise<void>;
  /** Deprecates images. Their pins still resolve, and `@latest` goes back to the release before. */
  withdrawImage(selector: ImageSelector): Promise<void>;
  /** Takes images out of SSM and EC2. */
  removeImage(selector: ImageSelector): Promise<void>;
  /** Makes a parameter of the account's own, for an `ssmParameter` selector. */
  putParameter(name: string, value: string): Promise<void>;
  eks(): Promise<EksState>;
  /** Replaces the parts that are given. */
  setEks(state: Partial<EksState>): Promise<void>;
  /** The names of a role's managed and inline policies, and the documents in force. */
  role(name: string): Promise<{ attached: string[]; inline: string[]; documents: PolicyDocument[] }>;
  /** By the role's policies as they are now, propagated or not. */
  allows(roleName: string, request: AccessRequest): Promise<boolean>;
  /** The account's own managed policies, by name. */
  policies(): Promise<
    Record<string, { arn: string; document: PolicyDocument; versions: number; tags: Record<string, string> }>
  >;
  instanceProfiles(): Promise<string[]>;
  /** Creates the managed policy or gives it a new version, and returns its ARN. */
  putPolicy(name: string, document: PolicyDocument): Promise<string>;
  /** Here and below, a policy is a name or an ARN. */
  attachPolicy(roleName: string, policy: string): Promise<void>;
  detachPolicy(roleName: string, policy: string): Promise<void>;
  deletePolicy(policy: string): Promise<void>;
  putInlinePolicy(roleName: string, name: string, document: PolicyDocument): Promise<void>;
  /** Any other IAM call, by its query parameters. */
  iam(action: string, params: Params): Promise<void>;
  /** Karpenter's stack, if there is one. */
  stack(): Promise<StackSummary | null>;
  /** Updates the stack as its owner would, and waits for the end unless `updatesStall` is set. */
  editStack(edit: StackEdit): Promise<void>;
}

function editParams(
  { definition }: Stack,
  { template = definition.body, parameters, tags, roleArn }: StackEdit,
): Params {
  const values = Object.entries({ ...definition.parameters, ...parameters }).flatMap(([key, value], index) => [
    [`Parameters.member.${index + 1}.ParameterKey`, key],
    [`Parameters.member.${index + 1}.ParameterValue`, value],
  ]);
  return {
    TemplateBody: template,
    'Capabilities.member.1': 'CAPABILITY_NAMED_IAM',
    ...Object.fromEntries(values),
    ...tagParams(tags ?? {}),
    ...(roleArn && { RoleARN: roleArn }),
  };
}

export function createControl({
  world,
  cloudFormation,
  cloud,
  eks,
}: {
  world: World;
  cloudFormation: CloudFormation;
  cloud: Cloud;
  eks: Eks;
}): Control {
  const { account, faults, log, iam, images } = world;
  const { admin } = world.callers;
  const callIam = async (action: string, params: Params): Promise<void> => void (await iam.call(admin, action, params));
  const policyArn = (policy: string): string =>
    policy.startsWith('arn:') ? policy : arnOf(account, 'iam', `policy/${policy}`);
  const karpenterStack = (): Stack | undefined =>
    cloudFormation.stacks.find(({ name }) => name === `Karpenter-${account.clusterName}`);

  return {
    calls: async () => log.calls,
    clearCalls: async () => void log.calls.splice(0),
    setFaults: async (changes) => void Object.assign(faults, changes),
    clearFaults: async () => void Object.assign(faults, noFaults()),
    instances: async () => cloud.instances(),
    images: async (selector) => images.all(selector ?? {}),
    releaseImage: async (release, only) => void images.publish({ ...only, release }),
    withdrawImage: async (selector) => images.withdraw(selector),
    removeImage: async (selector) => images.remove(selector),
    putParameter: async (name, value) => images.putParameter(name, value),
    eks: async () => eks.state,
    setEks: async (state) => eks.set(state),

    async role(name) {
      const role = iam.state.roles[name];
      if (!role) throw new Error(`There is no role ${name}.`);
      return {
        attached: role.attached.map(nameInArn).sort(),
        inline: Object.keys(role.inline),
        documents: documentsOf(iam.state, name),
      };
    },
    allows: async (roleName, request) =>
      evaluate(documentsOf(iam.state, roleName), {
        ...request,
        context: { 'aws:RequestedRegion': account.region, ...request.context },
      }) === 'allowed',
    async policies() {
      const own = Object.entries(iam.state.policies).filter(([arn]) => arn.includes(account.id));
      return Object.fromEntries(
        own.map(([arn, { versions, defaultVersion, tags }]) => [
          nameInArn(arn),
          { arn, document: JSON.parse(versions[defaultVersion]!), versions: Object.keys(versions).length, tags },
        ]),
      );
    },
    instanceProfiles: async () => Object.keys(iam.state.profiles),

    async putPolicy(PolicyName, document) {
      const arn = policyArn(PolicyName);
      const PolicyDocument = JSON.stringify(document);
      if (iam.state.policies[arn]) await iam.replaceDocument(admin, arn, PolicyDocument);
      else await callIam('CreatePolicy', { PolicyName, PolicyDocument });
      return arn;
    },
    attachPolicy: (RoleName, policy) => callIam('AttachRolePolicy', { RoleName, PolicyArn: policyArn(policy) }),
    detachPolicy: (RoleName, policy) => callIam('DetachRolePolicy', { RoleName, PolicyArn: policyArn(policy) }),
    deletePolicy: (policy) => iam.deletePolicy(admin, policyArn(policy)),
    putInlinePolicy: (RoleName, PolicyName, document) =>
      callIam('PutRolePolicy', { RoleName, PolicyName, PolicyDocument: JSON.stringify(document) }),
    iam: callIam,

    async stack() {
      const stack = karpenterStack();
      if (!stack) return null;
      const { body, parameters, tags, roleArn, resources } = stack.definition;
      return {
        status: stack.status,
        template: body,
        parameters,
        tags,
        roleArn,
        resources: Object.fromEntries(resources.map(({ logicalId, physicalId }) => [logicalId, physicalId])),
        changeSets: cloudFormation.changeSets.of(stack).map(({ name }) => name),
      };
    },
    async editStack(edit) {
      const stack = karpenterStack();
      if (!stack || stack.busy) throw new Error('There is no idle stack to edit.');
      cloudFormation.changeSets.dropUnused(stack);
      const update = stack.update(
        admin,
        definitionFrom(account, stack.name, editParams(stack, edit), stack.definition),
      );
      if (!faults.updatesStall) await update;
    },
  };
}
