export interface ProblemDetails {
  /** One CamelCase word; it becomes a condition's reason. */
  code: string;
  /** What is at fault, such as `Deployment karpenter/karpenter`. */
  object: string;
  cause: string;
  remedy: string;
  /** Trying again later may succeed with nobody's help. */
  transient?: boolean;
}

/** An error fit to show a user: it names the object, the cause and the remedy. */
export class Problem extends Error {
  readonly details: ProblemDetails;

  constructor(details: ProblemDetails) {
    super(`${details.object}: ${asSentence(details.cause)} ${asSentence(details.remedy)}`);
    this.name = 'Problem';
    this.details = details;
  }
}

export function isTransient(error: unknown): boolean {
  return error instanceof Problem && error.details.transient === true;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function asSentence(text: string): string {
  const trimmed = text.trim();
  // A remedy that ends in a command must stay fit to paste.
  return /[.!?`]$/.test(trimmed) || trimmed.includes('kubectl ') ? trimmed : `${trimmed}.`;
}

/** Input that cannot be converted safely. The message names the cause and the remedy; the command exits 2. */
export class Refusal extends Error {
  constructor(message: string) {
    super(message);
    this.name = 'Refusal';
  }
}

/** The result, or the refusal that was thrown in its place. */
export function orRefusal<T>(work: () => T): T | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}
