import { findingKind, type Finding } from '../../../api/finding.ts';
import { asSentence } from '../../../api/problem.ts';

export const notChecked = findingKind(
  'NotChecked',
  'Warning',
  'From `check`: a read of AWS or of a release source was denied or failed, so one part of the install was not checked.',
);

export interface Unread {
  object?: string;
  cause: string;
  remedy: string;
}

export function partNotChecked(part: string, { object, cause, remedy }: Unread): Finding {
  const message = `${part} could not be checked. ${object ? `${object}: ` : ''}${asSentence(cause)}`;
  return notChecked.found({ message, remedy: asSentence(remedy) });
}
