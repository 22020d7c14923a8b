import { z } from 'zod';

export const findingSchema = z.object({
  code: z.string().describe('What was found, as one word. A risk is accepted by this name.'),
  severity: z
    .enum(['Blocker', 'Risk', 'Warning'])
    .describe('A blocker stops the run, a risk stops it until accepted, and a warning never does.'),
  hop: z
    .string()
    .optional()
    .describe('The hop that it concerns, as in status.steps. Absent when it concerns the whole run.'),
  message: z.string().describe('The objects concerned, and the cause.'),
  remedy: z.string().describe('What to do about it.'),
  accepted: z.boolean().optional().describe('True for a risk that acceptRisks names.'),
});

// A symbol survives a spread and never reaches JSON, so thousands of names cannot get into status or the run record.
const NODES = Symbol('nodes');

export type Finding = z.infer<typeof findingSchema> & { [NODES]?: readonly string[] };
export type Severity = Finding['severity'];

interface Details extends Pick<Finding, 'hop' | 'message' | 'remedy'> {
  /** Every node that will be replaced or will expire, where the message names only a few. */
  nodes?: readonly string[];
}

export interface FindingKind {
  code: string;
  severity: Severity;
  /** One or two sentences for the generated reference. */
  meaning: string;
  found(details: Details): Finding;
  /** The finding if the condition holds, and otherwise none. */
  foundIf(holds: boolean, details: Details): Finding[];
}

/** Declares a code. The reference lists every kind that a file under features/ or plan/ exports. */
export function findingKind(code: string, severity: Severity, meaning: string): FindingKind {
  const found = ({ nodes, ...details }: Details): Finding => ({
    code,
    severity,
    ...details,
    ...(nodes && { [NODES]: nodes }),
  });
  return { code, severity, meaning, found, foundIf: (holds, details) => (holds ? [found(details)] : []) };
}

/** The nodes that a finding forecasts will go. Empty once the finding has been stored and read back. */
export function nodesOf(finding: Finding): readonly string[] {
  return finding[NODES] ?? [];
}

const NAMES_SHOWN = 5;

/** `3 nodes (a, b, c)`. Long lists are cut, so that status stays small on any cluster. */
export function counted(noun: string, names: readonly string[], total: number = names.length): string {
  const shown = names.slice(0, NAMES_SHOWN);
  const rest = total > shown.length ? ` and ${total - shown.length} more` : '';
  return `${total} ${total === 1 ? noun : plural(noun)} (${shown.join(', ')}${rest})`;
}

function plural(noun: string): string {
  if (noun.endsWith('s')) return `${noun}es`;
  return /[^aeiou]y$/.test(noun) ? `${noun.slice(0, -1)}ies` : `${noun}s`;
}
