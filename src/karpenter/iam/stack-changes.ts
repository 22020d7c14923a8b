import { canonicalJson, isObject } from '../../lib/json.ts';
import { actionsBeyond } from './needs.ts';
import { describeKept, type UpdateTemplate } from './node-role.ts';
import { statementsOf, type Statement } from './policy.ts';
import {
  essenceOf,
  INSTANCE_PROFILE,
  MANAGED_POLICY,
  QUEUE,
  renderProperties,
  ROLE,
  type StackScope,
  type Template,
} from './template.ts';

export interface StackChange {
  action: 'Add' | 'Modify' | 'Replace' | 'Remove';
  logicalId: string;
  type: string;
  /** What differs in the resource, a line each. Only a forecast has it. */
  details?: string[];
}

/** Properties that CloudFormation can change only by making a new resource and deleting the old. */
const REPLACING_PROPERTIES: Record<string, readonly string[]> = {
  [ROLE]: ['RoleName', 'Path'],
  [INSTANCE_PROFILE]: ['InstanceProfileName', 'Path'],
  [MANAGED_POLICY]: ['ManagedPolicyName', 'Path', 'Description'],
  [QUEUE]: ['QueueName', 'FifoQueue'],
  'AWS::Events::Rule': ['Name'],
};

/** A forecast of the change set that takes a stack from one template to the other. */
export function changesBetween(from: Template, to: Template, scope: StackScope): StackChange[] {
  const identityIn = (template: Template, logicalId: string, type: string): string => {
    const properties: Record<string, unknown> = { Path: '/', ...renderProperties(template, logicalId, scope) };
    return essenceOf([type, (REPLACING_PROPERTIES[type] ?? []).map((name) => properties[name])]);
  };
  const present = Object.entries(to.Resources).flatMap(([logicalId, { Type: type, Properties }]): StackChange[] => {
    const old = from.Resources[logicalId];
    if (!old) return [{ action: 'Add', logicalId, type }];
    if (essenceOf([old.Type, old.Properties]) === essenceOf([type, Properties])) return [];
    const isSame = identityIn(from, logicalId, old.Type) === identityIn(to, logicalId, type);
    return [{ action: isSame ? 'Modify' : 'Replace', logicalId, type: old.Type }];
  });
  const gone = Object.entries(from.Resources)
    .filter(([logicalId]) => !to.Resources[logicalId])
    .map(([logicalId, { Type: type }]): StackChange => ({ action: 'Remove', logicalId, type }));
  return [...present, ...gone];
}

/** The same forecast, with what differs in each resource. */
export function describeUpdate(from: Template, { template, kept }: UpdateTemplate, scope: StackScope): StackChange[] {
  return changesBetween(from, template, scope).map((change) => {
    const { action, logicalId, type } = change;
    if (action === 'Remove') return change;
    const [before = {}, after = {}] = [from, template].map((one) => renderProperties(one, logicalId, scope));
    const details = [
      ...(type === MANAGED_POLICY ? policyDifferences(before, after, scope) : differences(before, after)),
      ...kept.filter((policy) => policy.logicalId === logicalId).map(describeKept),
    ];
    return { ...change, details: details.length > 0 ? details : ['is written differently, with the same effect'] };
  });
}

type Properties = Record<string, unknown>;

function differences(before: Properties, after: Properties): string[] {
  const [old, present] = [linesOf(before, []), linesOf(after, [])];
  return [
    ...present.filter((line) => !old.includes(line)).map((line) => `adds ${line}`),
    ...old.filter((line) => !present.includes(line)).map((line) => `removes ${line}`),
  ];
}

/** One line for each scalar and each item of a list. */
function linesOf(value: unknown, path: string[]): string[] {
  if (isObject(value)) return Object.entries(value).flatMap(([key, inner]) => linesOf(inner, [...path, key]));
  return [value].flat().map((item) => `${path.join('.')}: ${typeof item === 'string' ? item : canonicalJson(item)}`);
}

/** A policy's text is too long to show, so what it allows is compared by action. */
function policyDifferences(before: Properties, after: Properties, { place }: StackScope): string[] {
  const [old, present] = [readPolicy(before), readPolicy(after)];
  const granted = actionsBeyond(present.statements, old.statements, place);
  const revoked = actionsBeyond(old.statements, present.statements, place);
  return [
    ...differences(old.rest, present.rest),
    ...(granted.length > 0 ? [`grants ${granted.join(', ')}`] : []),
    ...(revoked.length > 0 ? [`no longer grants ${revoked.join(', ')}`] : []),
  ];
}

function readPolicy({ PolicyDocument, ...rest }: Properties): { statements: Statement[]; rest: Properties } {
  try {
    const statements = statementsOf(PolicyDocument);
    return { statements, rest: { ...rest, Deny: statements.filter(({ Effect }) => Effect === 'Deny') } };
  } catch {
    // A new resource has no earlier document, and an edited one may use functions that cannot be worked out.
    return { statements: [], rest };
  }
}

export function destroys({ action }: Pick<StackChange, 'action'>): boolean {
  return action === 'Remove' || action === 'Replace';
}

const UPDATABLE = [
  'CREATE_COMPLETE',
  'UPDATE_COMPLETE',
  'UPDATE_ROLLBACK_COMPLETE',
  'IMPORT_COMPLETE',
  'IMPORT_ROLLBACK_COMPLETE',
];

/** `Stuck` needs a person. A stack in review has never been created, and stays so until somebody acts. */
export function stackState(status: string): 'Ready' | 'Busy' | 'Stuck' {
  if (UPDATABLE.includes(status)) return 'Ready';
  return status.endsWith('_IN_PROGRESS') && status !== 'REVIEW_IN_PROGRESS' ? 'Busy' : 'Stuck';
}

export function remedyForStuck(name: string, status: string): string {
  const command = { UPDATE_ROLLBACK_FAILED: 'continue-update-rollback', UPDATE_FAILED: 'rollback-stack' }[status];
  return command
    ? `Fix the failure that its events name, then run \`aws cloudformation ${command} --stack-name ${name}\``
    : 'Repair the stack in CloudFormation, or set spec.aws.managedBy to External';
}
