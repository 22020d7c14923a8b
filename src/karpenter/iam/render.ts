import { isObject } from '../../lib/json.ts';
import { iamArn, statementsOf, type Place, type Statement } from './policy.ts';
import { MANAGED_POLICY, QUEUE, ROLE, type Template, type TemplateResource } from './template.ts';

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

export function queueArn({ partition, region, account }: Place, name: string): string {
  return `arn:${partition}:sqs:${region}:${account}:${name}`;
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
  for (const [id, resource] of Object.entries(template.Resources)) {
    const arn = arnOf({ ...resource, Properties: renderEach(resource.Properties, names) }, scope.place);
    if (arn) names.set(`${id}.Arn`, arn);
  }
  return renderEach(template.Resources[logicalId]?.Properties ?? {}, names);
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
  if (Type === QUEUE && typeof QueueName === 'string') return queueArn(place, QueueName);
  return typeof ManagedPolicyName === 'string' ? iamArn(place, `policy${path}${ManagedPolicyName}`) : undefined;
}

function renderEach(object: Record<string, unknown>, names: ReadonlyMap<string, string>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, render(value, names)]));
}

function render(value: unknown, names: ReadonlyMap<string, string>): unknown {
  if (Array.isArray(value)) return value.map((item) => render(item, names));
  if (!isObject(value)) return value;
  const text = value['Fn::Sub'];
  if (typeof text === 'string')
    return text.replace(/\$\{([^}]+)\}/g, (whole, name: string) => names.get(name) ?? whole);
  const reference = value.Ref ?? value['Fn::GetAtt'];
  if (reference === undefined) return renderEach(value, names);
  return names.get([reference].flat().map(String).join('.')) ?? value;
}
