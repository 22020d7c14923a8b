import { z } from 'zod';
import { messageOf, Problem, type ProblemDetails } from '../../api/problem.ts';
import { parsedJson } from '../../karpenter/values/tree.ts';

/** The API server answered with an error, or (status 0) did not answer. */
export class KubeError extends Problem {
  readonly status: number;
  readonly retryAfterMs: number;

  constructor(status: number, details: ProblemDetails, retryAfterMs: number = 0) {
    super(details);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** Turns the given HTTP statuses into undefined. */
export async function unlessStatus<T>(statuses: number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

export function isConversionFailure(error: unknown): error is KubeError & { details: { code: 'ConversionBroken' } } {
  return error instanceof KubeError && error.details.code === 'ConversionBroken';
}

export function isTimeout(error: unknown): boolean {
  return hasStatus(error, 504) || (error instanceof KubeError && error.details.code === 'KubernetesTimeout');
}

type Diagnosis = Pick<ProblemDetails, 'code' | 'remedy' | 'transient'>;

const BY_STATUS: Record<number, Diagnosis> = {
  401: {
    code: 'KubernetesUnauthorized',
    remedy: 'Sign in again, or choose another context with --context',
    // A rotated token is read again on the next request.
    transient: true,
  },
  403: { code: 'KubernetesForbidden', remedy: 'Grant that right, or use an identity that has it' },
  404: { code: 'ObjectMissing', remedy: 'Check that it exists, and that the context is the right one' },
  409: { code: 'Conflict', remedy: 'Something else changed it at the same time. Try again', transient: true },
  410: { code: 'ListExpired', remedy: 'Try again', transient: true },
  429: { code: 'KubernetesBusy', remedy: 'Try again once the API server is less busy', transient: true },
};
const UNAVAILABLE: Diagnosis = {
  code: 'KubernetesUnavailable',
  remedy: "Check the API server's health",
  transient: true,
};
const REJECTED: Diagnosis = { code: 'KubernetesRejected', remedy: 'Correct what the message names' };
const CONVERSION: Diagnosis = {
  code: 'ConversionBroken',
  remedy: "Check that Karpenter's webhook is on, and that the API server can reach the Service that its CRDs name",
  transient: true,
};

const UNREADABLE: Diagnosis = {
  code: 'RecordsUnreadable',
  remedy:
    'Objects are stored in a version that their CRD no longer has. Delete nothing. karpenter-upgrade plan prints the commands that repair this',
};

export function isUnreadable(error: unknown): error is KubeError & { details: { code: 'RecordsUnreadable' } } {
  return error instanceof KubeError && error.details.code === UNREADABLE.code;
}

export function errorFromResponse(object: string, status: number, body: string, retryAfter?: string): KubeError {
  const cause = messageIn(body) ?? `The API server answered ${status}`;
  // A create that loses a race for its namespace's quota gets 409 too. Callers would take that for "it exists".
  if (status === 409 && cause.includes('fulfilled on resourcequotas')) return errorFromResponse(object, 503, body);
  if (cause.includes('convert CR from an invalid group/version'))
    return new KubeError(status, { object, cause, ...UNREADABLE });
  const byStatus = BY_STATUS[status] ?? (status >= 500 ? UNAVAILABLE : REJECTED);
  const diagnosis = cause.includes('conversion webhook') ? CONVERSION : byStatus;
  return new KubeError(status, { object, cause, ...diagnosis }, (Number(retryAfter) || 0) * 1000);
}

export function errorFromNetwork(server: string, error: unknown): KubeError {
  const timedOut = error instanceof Error && error.cause instanceof Error && error.cause.name === 'TimeoutError';
  return new KubeError(0, {
    code: timedOut ? 'KubernetesTimeout' : 'KubernetesUnreachable',
    object: `API server ${server}`,
    cause: `No answer (${timedOut ? 'timed out' : messageOf(error) || 'connection refused'})`,
    remedy: 'Check the network, and that the context is the right one',
    transient: true,
  });
}

function messageIn(body: string): string | undefined {
  return z.object({ message: z.string() }).safeParse(parsedJson(body)).data?.message;
}
