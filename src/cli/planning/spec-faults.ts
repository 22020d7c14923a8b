import { z } from 'zod';
import { specSchema } from '../../api/spec.ts';
import { isObject, mapValues, pickBy, valueAt, type JsonObject } from '../../lib/json.ts';

export interface SpecFault {
  path: (string | number)[];
  cause: string;
  remedy: string;
}

type Explanation = Omit<SpecFault, 'path'>;

/** Each field that the API server would reject, with what the reference says of that field. */
export function faultsOf(spec: JsonObject): SpecFault[] {
  const issues = specSchema.safeParse(spec, { reportInput: true }).error?.issues ?? [];
  return issues.flatMap((issue): SpecFault[] => {
    const path = issue.path.filter((step) => typeof step !== 'symbol');
    if (issue.code !== 'unrecognized_keys') return [{ path, ...explain(issue, path) }];
    const known = valueAt(schemaAt(path), ['properties']);
    const remedy = `Check its spelling and indentation; the fields here are ${Object.keys(known ?? {}).join(', ')}`;
    return issue.keys.map((key) => ({ path: [...path, key], cause: 'is not a known field', remedy }));
  });
}

function explain(issue: z.core.$ZodIssue, path: SpecFault['path']): Explanation {
  const field = typeof path.at(-1) === 'number' ? path.slice(0, -1) : path;
  const meaning = valueAt(schemaAt(field), ['description']);
  const remedy = typeof meaning === 'string' ? meaning : 'Correct it';
  if (issue.code === 'invalid_value')
    return { cause: 'is not valid', remedy: `Give one of ${issue.values.join(', ')}` };
  if (issue.code === 'custom') return { cause: issue.message, remedy };
  if (path.at(-1) === 'maxUnavailable') {
    return { cause: 'is not valid', remedy: 'Give a number from 1 up, without quotes, or a percentage such as 10%' };
  }
  if (issue.code !== 'invalid_type')
    return { cause: issue.code === 'too_big' ? 'is too long' : 'is not valid', remedy };
  return explainType(issue, path, remedy);
}

function explainType(issue: z.core.$ZodIssueInvalidType, path: SpecFault['path'], remedy: string): Explanation {
  if (issue.input === undefined) return { cause: 'is missing', remedy };
  if (typeof issue.input === 'number' && /version|upTo/i.test(String(path.at(-1)))) {
    return { cause: 'is a number', remedy: 'Put it in quotes: without them, YAML reads 1.10 as 1.1' };
  }
  return { cause: `must be ${TYPES[issue.expected] ?? issue.expected}`, remedy };
}

const TYPES: Record<string, string> = {
  string: 'text',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

function schemaAt(path: SpecFault['path']): unknown {
  return path.reduce<unknown>(
    (schema, step) => valueAt(schema, typeof step === 'number' ? ['items'] : ['properties', step]),
    z.toJSONSchema(specSchema, { io: 'input' }),
  );
}

/** The API server drops a field that is null. In Helm values a null has a meaning, and stays. */
export function withoutEmptyFields(fields: JsonObject): JsonObject {
  const kept = pickBy(fields, (value) => value !== null);
  const tidy = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(tidy);
    return isObject(value) ? withoutEmptyFields(value) : value;
  };
  return mapValues(kept, (value, key) => (key === 'values' ? value : tidy(value)));
}
