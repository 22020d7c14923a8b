import { createHash } from 'node:crypto';
import { z } from 'zod';
import { canonicalJson, isObject, mapValues, type JsonObject } from '../../lib/json.ts';
import { parseYaml } from '../../lib/yaml/index.ts';
import { iamArn, statementsOf, type Place, type Statement } from './policy.ts';

const resourceSchema = z.looseObject({ Type: z.string(), Properties: z.record(z.string(), z.unknown()).default({}) });

const templateSchema = z.object({
  Parameters: z.record(z.string(), z.unknown()).default({}),
  Resources: z.record(z.string(), resourceSchema),
  Outputs: z.record(z.string(), z.unknown()).default({}),
});

/** A CloudFormation template, with short forms such as `!Sub` written in full. */
export type Template = z.infer<typeof templateSchema>;
export type TemplateResource = z.infer<typeof resourceSchema>;

export const MANAGED_POLICY = 'AWS::IAM::ManagedPolicy';
export const ROLE = 'AWS::IAM::Role';
export const INSTANCE_PROFILE = 'AWS::IAM::InstanceProfile';
export const QUEUE = 'AWS::SQS::Queue';

/** Reads YAML or JSON. */
export function parseTemplate(text: string): Template {
  const onTag = (name: string, value: unknown): unknown => ({
    [['Ref', 'Condition'].includes(name) ? name : `Fn::${name}`]: value,
  });
  const parsed = templateSchema.safeParse(parseYaml(text, { onTag }));
  if (!parsed.success) throw new Error('it has no Resources section in which each entry has a Type');
  return parsed.data;
}

/** Equal for parts of templates that differ only in comments, layout, or being YAML or JSON. */
export function essenceOf(part: unknown): string {
  const normal = JSON.stringify(part ?? null, (key, value: unknown) => {
    if (key === 'Fn::GetAtt' && Array.isArray(value)) return value.join('.');
    return typeof value === 'string' ? value.replace(/\s+/g, '') : value;
  });
  return canonicalJson(JSON.parse(normal));
}

export function fingerprintOf({ Resources, Outputs }: Template): string {
  return createHash('sha256').update(essenceOf({ Resources, Outputs })).digest('hex').slice(0, 16);
}

/** What a template is filled in with. */
export interface StackScope {
  place: Place;
  parameters: Readonly<Record<string, string>>;
}

export interface TemplatePolicy {
  logicalId: string;
  arn: string;
  statements: Statement[];
}

export function regionalArn({ partition, region, account }: Place, service: string, resource: string): string {
  return `arn:${partition}:${service}:${region}:${account}:${resource}`;
}

/** A resource's properties with `Ref`, `Fn::Sub` and `Fn::GetAtt` worked out. Other functions stay as they are. */
export function renderProperties(template: Template, logicalId: string, scope: StackScope): Record<string, unknown> {
  const { partition, region, account } = scope.place;
  const names = new Map(
    Object.entries({
      ...scope.parameters,
      'AWS::Partition': partition,
      'AWS::Region': region,
      'AWS::AccountId': account,
      'AWS::URLSuffix': partition === 'aws-cn' ? 'amazonaws.com.cn' : 'amazonaws.com',
    }),
  );
  const renderAll = (properties: JsonObject): JsonObject => mapValues(properties, (value) => render(value, names));
  for (const [id, resource] of Object.entries(template.Resources)) {
    const arn = arnOf({ ...resource, Properties: renderAll(resource.Properties) }, scope.place);
    if (arn) names.set(`${id}.Arn`, arn);
  }
  return renderAll(template.Resources[logicalId]?.Properties ?? {});
}

/** The template's managed policies. In Karpenter's templates all of them are the controller's. */
export function policiesOf(template: Template, scope: StackScope): TemplatePolicy[] {
  return Object.entries(template.Resources)
    .filter(([, resource]) => resource.Type === MANAGED_POLICY)
    .map(([logicalId]) => {
      const Properties = renderProperties(template, logicalId, scope);
      const arn = arnOf({ Type: MANAGED_POLICY, Properties }, scope.place);
      const statements = readable(Properties.PolicyDocument);
      if (!arn || !statements) throw new Error(`the name or the statements of its ${logicalId} cannot be worked out`);
      return { logicalId, arn, statements };
    });
}

function readable(document: unknown): Statement[] | undefined {
  try {
    const statements = statementsOf(document);
    return JSON.stringify(statements).includes('${') ? undefined : statements;
  } catch {
    return undefined;
  }
}

function arnOf({ Type, Properties }: TemplateResource, place: Place): string | undefined {
  const { RoleName, ManagedPolicyName, QueueName, Path } = Properties;
  const path = typeof Path === 'string' ? Path : '/';
  if (Type === ROLE && typeof RoleName === 'string') return iamArn(place, `role${path}${RoleName}`);
  if (Type === QUEUE && typeof QueueName === 'string') return regionalArn(place, 'sqs', QueueName);
  return typeof ManagedPolicyName === 'string' ? iamArn(place, `policy${path}${ManagedPolicyName}`) : undefined;
}

function render(value: unknown, names: ReadonlyMap<string, string>): unknown {
  if (Array.isArray(value)) return value.map((item) => render(item, names));
  if (!isObject(value)) return value;
  const text = value['Fn::Sub'];
  if (typeof text === 'string')
    return text.replace(/\$\{([^}]+)\}/g, (whole, name: string) => names.get(name) ?? whole);
  const reference = value.Ref ?? value['Fn::GetAtt'];
  if (reference === undefined) return mapValues(value, (inner) => render(inner, names));
  return names.get([reference].flat().map(String).join('.')) ?? value;
}
