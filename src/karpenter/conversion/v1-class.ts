import type { JsonObject } from '../../lib/json.ts';
import { REGISTRATION_TAINT } from '../names.ts';
import type { Notes } from './notes.ts';
import type { BetaClassSpec } from './schemas.ts';

const ALIASED_FAMILIES = ['AL2', 'AL2023', 'Bottlerocket', 'Windows2019', 'Windows2022'];
const FAMILY = ['spec', 'amiFamily'];
const BETA_HOP_LIMIT = 2;
const UBUNTU_ROOT_DISK = {
  deviceName: '/dev/sda1',
  rootVolume: true,
  ebs: { encrypted: true, volumeType: 'gp3', volumeSize: '20Gi' },
};

export const UBUNTU_UNPINNED =
  'it leaves Karpenter to find the Ubuntu AMI, which v1 cannot. Select your Ubuntu image by id, name or tags in ' +
  'amiSelectorTerms (amiSelector in an AWSNodeTemplate), or move to AL2023 or Bottlerocket.';

/** The v1 spec of a class. `aliasVersion` is the release of the family's image that it was pinned to, if any. */
export function betaClassToV1(spec: BetaClassSpec, aliasVersion: string | undefined, notes: Notes): JsonObject {
  warnOfNewBehaviour(spec, notes);
  return {
    ...spec,
    ...(spec.amiSelectorTerms?.length ? selectedImage(spec, notes) : aliasedImage(spec, aliasVersion, notes)),
    metadataOptions: { httpPutResponseHopLimit: BETA_HOP_LIMIT, ...spec.metadataOptions },
  };
}

function selectedImage({ amiFamily, blockDeviceMappings }: BetaClassSpec, notes: Notes): JsonObject {
  if (amiFamily !== 'Ubuntu') return {};
  const disk = blockDeviceMappings?.length ? '' : " Ubuntu's root disk is written out.";
  notes.warn(FAMILY, `v1 has no Ubuntu family. The image stays, and AL2 bootstraps it in the same way.${disk}`);
  return { amiFamily: 'AL2', blockDeviceMappings: disk ? [UBUNTU_ROOT_DISK] : blockDeviceMappings };
}

function aliasedImage({ amiFamily }: BetaClassSpec, version: string | undefined, notes: Notes): JsonObject {
  if (amiFamily === 'Ubuntu') notes.refuse(FAMILY, UBUNTU_UNPINNED);
  else if (amiFamily !== 'Custom' && !ALIASED_FAMILIES.includes(amiFamily)) {
    notes.refuse(FAMILY, `amiFamily ${amiFamily} has no v1 alias. Write one of ${ALIASED_FAMILIES.join(', ')}.`);
  }
  const alias = `${amiFamily.toLowerCase()}@${version ?? 'latest'}`;
  if (version === undefined) {
    const pin = amiFamily.startsWith('Windows') ? 'Select an AMI by id' : 'Pin the alias to a version';
    notes.warn(
      FAMILY,
      `${alias} follows new AMIs as before, but in v1 each one always drifts the nodes. ${pin} to choose when.`,
    );
  }
  if (amiFamily === 'AL2')
    notes.warn(FAMILY, 'EKS has no AL2 image for Kubernetes 1.33 or later. Plan a move to AL2023.');
  return { amiFamily: undefined, amiSelectorTerms: [{ alias }] };
}

/** Karpenter always writes these, so on AL2023 from 1.0 it overrides them. A kubelet flag would still win. */
export const setsOverriddenKubeletKey = (userData: string = ''): boolean =>
  /^[^#\n]*\b(maxPods|clusterDNS|registerWithTaints)["']?[ \t]*:/m.test(userData);

function warnOfNewBehaviour(spec: BetaClassSpec, notes: Notes): void {
  if (spec.metadataOptions?.httpPutResponseHopLimit === undefined) {
    notes.warn(
      ['spec', 'metadataOptions'],
      `the IMDS hop limit is written as ${BETA_HOP_LIMIT}, the old default. v1's default of 1 would cut pods off from IMDS.`,
    );
  }
  if (spec.amiFamily === 'Custom' && !spec.userData?.includes(REGISTRATION_TAINT)) {
    notes.warn(
      ['spec', 'userData'],
      `v1 expects a Custom image to register with the taint ${REGISTRATION_TAINT}:NoExecute. Add it to the ` +
        "kubelet's --register-with-taints, or pods may start before the node has its labels and taints.",
    );
  }
  if (spec.amiFamily === 'AL2023' && setsOverriddenKubeletKey(spec.userData)) {
    notes.warn(
      ['spec', 'userData'],
      "from 1.0 Karpenter's own settings win over those in userData, so its maxPods, clusterDNS or registerWithTaints " +
        "is lost on new nodes. Set maxPods and clusterDNS in the class's spec.kubelet, and taints on the NodePool.",
    );
  }
  if (spec.amiFamily === 'Bottlerocket' && spec.instanceStorePolicy === 'RAID0') {
    notes.warn(
      ['spec', 'instanceStorePolicy'],
      'from 1.1 Karpenter sets up RAID0 on Bottlerocket itself, which needs Bottlerocket 1.22 or later.',
    );
  }
}
