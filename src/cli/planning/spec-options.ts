import { InvalidArgumentError, Option, type Command } from 'commander';
import { specSchema, type ImageGoal } from '../../api/spec.ts';
import { mergeValues } from '../../karpenter/values/merge.ts';
import { withKey } from '../../karpenter/values/tree.ts';
import type { JsonObject } from '../../lib/json.ts';
import type { ResourceFile } from './resource-file.ts';
import { faultsOf } from './spec-faults.ts';

type FieldFlags = Record<string, [field: string, description: string]>;

const DISCOVERY = 'To override what is discovered:';

const GROUPS: Record<string, FieldFlags> = {
  'How it runs:': {
    '--approved-up-to <version>': ['approvedUpTo', 'wait for approval before any hop beyond this'],
    '--on-failure <action>': ['onFailure', 'Rollback (the default) or Hold'],
    '--replace-nodes <which>': ['nodes.replace', 'None (the default), Expiring or All'],
    '--soak <duration>': ['verify.soak', 'how long to watch for trouble after each hop (default: 2m)'],
    '--no-probe': ['verify.provisioning', 'do not launch a test node after each hop'],
    '--managed-by <who>': ['karpenter.managedBy', 'who changes Karpenter: Auto (the default), Operator or External'],
    '--aws-managed-by <who>': ['aws.managedBy', 'who changes IAM and the stack: Operator (the default) or External'],
  },
  'To move the nodes:': {
    '--to-kubernetes <minor>': ['kubernetes.version', 'get ready for this minor, wait for EKS, then move the nodes'],
    '--bake <duration>': ['kubernetes.bake', 'how long the old nodes stay after the control plane (default: 30m)'],
    '--pause-after-first-wave': ['nodes.pauseAfterFirstWave', 'wait for approval after the first node of each hop'],
  },
  [DISCOVERY]: {
    '--karpenter-namespace <name>': ['karpenter.namespace', 'where Karpenter runs'],
    '--release-name <name>': ['karpenter.releaseName', "Karpenter's Helm release"],
    '--cluster-name <name>': ['aws.clusterName', "the EKS cluster's name"],
    '--region <name>': ['aws.region', "the cluster's region"],
    '--controller-role <name>': ['aws.controllerRole', "the name or ARN of Karpenter's IAM role"],
    '--stack-name <name>': ['aws.stackName', "Karpenter's CloudFormation stack"],
  },
};

/** The options that say what `plan` and `start` are about. Each sets one field of the spec. */
export function addSpecOptions(command: Command): Command {
  command
    .addOption(fieldOption('--to <version>', 'targetVersion', 'the version wanted: a minor such as 1.14, or a patch'))
    .option('-f, --filename <file>', 'a KarpenterUpgrade to take the spec from, or - for standard input')
    .addOption(acceptRiskOption());
  for (const group of Object.keys(GROUPS)) addGroup(command, group);
  return command.addOption(imageOption().helpGroup('To move the nodes:'));
}

export function addDiscoveryOptions(command: Command): Command {
  return addGroup(command, DISCOVERY);
}

function addGroup(command: Command, group: string): Command {
  for (const [flag, [field, description]] of Object.entries(GROUPS[group] ?? {}))
    command.addOption(fieldOption(flag, field, description).helpGroup(group));
  return command;
}

function imageOption(): Option {
  const description = 'move a class to an image, such as default=al2023@v20260801; may be repeated';
  return new Option('--image <class=alias>', description).argParser((text, earlier: string[] = []) => {
    if (!text.includes('=')) throw new InvalidArgumentError('Give a class and an alias: default=al2023@v20260801.');
    checked('nodes.images', [...earlier, text].map(imageGoalOf));
    return [...earlier, text];
  });
}

function imageGoalOf(text: string): ImageGoal {
  const split = text.indexOf('=');
  return { class: text.slice(0, split), alias: text.slice(split + 1) };
}

export function fieldOption(flag: string, field: string, description: string): Option {
  const option = new Option(flag, description);
  return !option.required ? option : option.argParser((value) => checked(field, value));
}

export function acceptRiskOption(): Option {
  return new Option('--accept-risk <code>', 'accept a risk: Code, or Code@1.0 for one hop; may be repeated').argParser(
    (codes, earlier: string[] = []) => checked('acceptRisks', [...earlier, ...codes.split(',')]),
  );
}

export function kubernetesOf(text: string): string {
  const minor = /^v?(1\.[1-9]\d?)(\.\d+([-+].*)?)?$/.exec(text)?.[1];
  if (minor === undefined) throw new InvalidArgumentError('Give a version such as 1.29.');
  return minor;
}

function checked<T>(field: string, value: T): T {
  const [fault] = faultsOf(withKey({ targetVersion: '1.0', kubernetes: { version: '1.33' } }, field, value));
  if (!fault) return value;
  const isVersion = ['targetVersion', 'approvedUpTo'].includes(field);
  const remedy = isVersion ? 'Give a minor such as 1.0, or a patch such as 1.0.14' : fault.remedy;
  throw new InvalidArgumentError(remedy.replace(/\.?$/, '.'));
}

/** The resource of `-f`, if there is one. */
export async function resourceFileOf(command: Command): Promise<ResourceFile | undefined> {
  const { filename, to, toKubernetes, image, bake } = command.opts<Record<string, string | undefined>>();
  if ((filename ?? to ?? toKubernetes ?? image) === undefined)
    command.error('error: give the target with --to, --to-kubernetes or --image, or a resource with -f');
  if (bake !== undefined && (filename ?? toKubernetes) === undefined)
    command.error('error: --bake goes with --to-kubernetes');
  return filename === undefined ? undefined : (await import('./resource-file.ts')).readResourceFile(filename, to);
}

/** A spec as it would be written, with the command's options over it. */
export function withOptions(spec: JsonObject, command: Command): JsonObject {
  const { to, acceptRisk, image } = command.opts<{ to?: string; acceptRisk?: string[]; image?: string[] }>();
  const fields = Object.values(GROUPS)
    .flatMap((flags) => Object.entries(flags))
    .map(([flag, [field]]) => ({ field, name: new Option(flag).attributeName() }))
    .filter(({ name }) => command.getOptionValueSource(name) === 'cli')
    .map(({ field, name }) => withKey({}, field, command.getOptionValue(name)));
  const images: JsonObject[] = image ? [{ nodes: { images: image.map(imageGoalOf) } }] : [];
  const result = [...fields, ...images].reduce(mergeValues, {
    ...spec,
    ...(to !== undefined && { targetVersion: to }),
  });
  if (acceptRisk) result.acceptRisks = [...new Set([...specSchema.parse(result).acceptRisks, ...acceptRisk])];
  return result;
}
