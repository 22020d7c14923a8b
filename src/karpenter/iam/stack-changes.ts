import { renderProperties, type StackScope } from './render.ts';
import { essenceOf, INSTANCE_PROFILE, MANAGED_POLICY, QUEUE, ROLE, type Template } from './template.ts';

export interface StackChange {
  action: 'Add' | 'Modify' | 'Replace' | 'Remove';
  logicalId: string;
  type: string;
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
    ? `Mend what its events name, then run \`aws cloudformation ${command} --stack-name ${name}\``
    : 'Repair the stack in CloudFormation, or set spec.aws.managedBy to External';
}
