import { findingKind } from '../api/finding.ts';
import type { Claim } from '../observe/objects.ts';

// Codes that more than one check reports. A code that one check reports is declared beside that check.

export const karpenterNotFound = findingKind(
  'KarpenterNotFound',
  'Blocker',
  'No Karpenter controller was found, more than one was, or its version cannot be told from its image.',
);
export const sourceUnavailable = findingKind(
  'SourceUnavailable',
  'Blocker',
  'A chart or CloudFormation template on the route cannot be fetched, verified or rendered.',
);
export const objectsWouldBeDeleted = findingKind(
  'ObjectsWouldBeDeleted',
  'Blocker',
  'A Helm upgrade or the stack update would delete or replace something that nodes depend on.',
);
export const awsAccessDenied = findingKind(
  'AWSAccessDenied',
  'Blocker',
  'The operator has no AWS credentials, or lacks a right that the run needs.',
);
export const nodesReplaced = findingKind('NodesReplaced', 'Risk', 'The run will replace the nodes named.');
export const nodesDrifted = findingKind(
  'NodesDrifted',
  'Risk',
  'The nodes named have drifted or will drift, and Karpenter will replace them once they are released.',
);

/** A claim with no node goes by its own name. */
export function nodeNamesOf(claims: Pick<Claim, 'name' | 'nodeName'>[]): string[] {
  return claims.map(({ nodeName, name }) => nodeName ?? name);
}
