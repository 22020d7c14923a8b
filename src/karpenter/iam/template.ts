import { createHash } from 'node:crypto';
import { z } from 'zod';
import { canonicalJson } from '../../lib/json.ts';
import { parseYaml } from '../../lib/yaml/index.ts';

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
