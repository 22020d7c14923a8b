import type { Finding } from '../../../api/finding.ts';
import { messageOf } from '../../../api/problem.ts';
import { actionsBeyond, neededStatements, type Installation } from '../../../karpenter/iam/needs.ts';
import { templateForUpdate } from '../../../karpenter/iam/node-role.ts';
import type { Statement } from '../../../karpenter/iam/policy.ts';
import { describeUpdate, type StackChange } from '../../../karpenter/iam/stack-changes.ts';
import { fingerprintOf, MANAGED_POLICY, parseTemplate, type Template } from '../../../karpenter/iam/template.ts';
import { sourceUnavailable } from '../../findings.ts';

/** IAM actions. One that both sides have, on other resources or conditions, is marked as such. */
export interface RightsChange {
  rightsAdded: string[];
  rightsRemoved: string[];
}

/** A release's template, read for one installation. */
export interface ReleaseNeeds {
  version: string;
  text: string;
  template: Template;
  fingerprint: string;
  needed: Statement[];
  usesZonalShift?: boolean;
}

export function readRelease(version: string, text: string, installation: Installation): ReleaseNeeds | Finding {
  try {
    const template = parseTemplate(text);
    const needed = neededStatements(template, installation);
    return { version, text, template, fingerprint: fingerprintOf(template), needed };
  } catch (error) {
    return sourceUnavailable.found({
      hop: version,
      message: `The CloudFormation template of ${version} cannot be used: ${messageOf(error)}.`,
      remedy: 'If it comes from a mirror, fill that again with `karpenter-upgrade mirror`.',
    });
  }
}

/** What differs between two templates is the same for any cluster, so a made-up one serves. */
const ANY_CLUSTER: Installation = {
  place: { partition: 'aws', region: 'us-east-1', account: '000000000000' },
  clusterName: 'cluster',
  queue: 'cluster',
  nodeRoleArns: [],
};

export function rightsBetween(fromTemplate: string, toTemplate: string): RightsChange {
  const from = neededStatements(parseTemplate(fromTemplate), ANY_CLUSTER);
  const to = neededStatements(parseTemplate(toTemplate), ANY_CLUSTER);
  const { place } = ANY_CLUSTER;
  return { rightsAdded: actionsBeyond(to, from, place), rightsRemoved: actionsBeyond(from, to, place) };
}

export function stackChangesBetween(
  fromTemplate: string,
  toTemplate: string,
  { place, clusterName }: Installation = ANY_CLUSTER,
): StackChange[] {
  const scope = { place, parameters: { ClusterName: clusterName } };
  const from = parseTemplate(fromTemplate);
  return describeUpdate(from, templateForUpdate(from, toTemplate, scope), scope);
}

/** For whoever keeps these resources outside a stack of ours. The controller's rights are shown with each hop. */
export function templateChangesBetween(from: string, to: string, installation?: Installation): StackChange[] {
  return stackChangesBetween(from, to, installation).filter(({ type }) => type !== MANAGED_POLICY);
}
