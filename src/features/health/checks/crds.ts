import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { fieldsOf, type CrdFields } from '../../../karpenter/crds.ts';
import { CONVERTED_KINDS, crdNameOf, NODE_TEMPLATE, PROVISIONER } from '../../../karpenter/names.ts';
import { eraOf, hasConversionWebhook, hasReached, lastOfEra, minorOf } from '../../../karpenter/releases.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { LiveCrd } from '../../../observe/crds.ts';
import { conversionBroken, isConverting, misconfiguredConversion } from '../../crds/checks/conversion.ts';
import { mayHoldV1, storageNotMigrated } from '../../crds/checks/storage.ts';

export const crdsMismatched = findingKind(
  'CRDsMismatched',
  'Blocker',
  'From `check`: the CRDs do not serve the API version that the running controller uses, or rely on a webhook that it lacks.',
);
export const crdsOutdated = findingKind(
  'CRDsOutdated',
  'Risk',
  'From `check`: the CRDs lack fields of the running release, so the API server drops or refuses what the controller writes there.',
);
export const crdsNewer = findingKind(
  'CRDsNewer',
  'Warning',
  'From `check`: the CRDs take fields that the running release does not know, and ignores.',
);

const namesOf = (crds: LiveCrd[]): string[] => crds.map(({ metadata }) => metadata.name);

/** The first fault explains any others, and its remedy comes first. */
export function crdVersionFindings(cluster: Cluster): Finding[] {
  return [...unserved(cluster), ...unmigrated(cluster), ...unconverted(cluster)].slice(0, 1);
}

function unserved({ crds, install: { version } }: Cluster): Finding[] {
  const kinds = eraOf(version) === 'alpha' ? [PROVISIONER, NODE_TEMPLATE] : CONVERTED_KINDS;
  const used = hasReached(version, 'beta+v1') ? 'v1' : eraOf(version) === 'alpha' ? 'v1alpha' : 'v1beta1';
  const serves = ({ spec }: LiveCrd): boolean =>
    spec.versions.some(({ name, served }) => served && name.replace(/(?<=alpha)\d$/, '') === used);
  const lacking = kinds.map(crdNameOf).filter((name) => !namesOf(crds.filter(serves)).includes(name));
  return crdsMismatched.foundIf(lacking.length > 0, {
    message: `Karpenter ${version} uses ${used}, which is not served by ${counted('CRD', lacking)}.`,
    remedy: `Put the controller back on the release that these CRDs came with, then upgrade with karpenter-upgrade, which moves both. Delete no CRD: its nodes would go with it.`,
  });
}

function unmigrated({ crds, install: { version } }: Cluster): Finding[] {
  const names = namesOf(crds.filter(({ status }) => status.storedVersions.includes('v1beta1')));
  const stop = minorOf(lastOfEra('beta+v1'));
  return [
    ...storageNotMigrated.foundIf(eraOf(version) === 'v1' && names.length > 0, {
      message: `Karpenter runs ${version}, but objects of ${counted('CRD', names)} may still be stored as v1beta1.`,
      remedy: `Do not edit storedVersions. Go back to ${stop}, which stores them as v1, and then upgrade again:\nkarpenter-upgrade plan --to ${stop}`,
    }),
    ...storageNotMigrated.foundIf(eraOf(version) === 'beta' && !hasConversionWebhook(version) && mayHoldV1(crds), {
      message: `Karpenter runs ${version}, but objects may be stored as v1, which it cannot convert.`,
      remedy: `Leave the CRDs as they are. The plan for the newest patch has the way out:\nkarpenter-upgrade plan --to ${minorOf(version)}`,
    }),
  ];
}

function unconverted({ crds, install, conversionFailures }: Cluster): Finding[] {
  const converting = crds.filter(isConverting);
  if (eraOf(install.version) === 'v1') {
    return crdsMismatched.foundIf(converting.length > 0, {
      message: `A conversion webhook is named in ${counted('CRD', namesOf(converting))}, but Karpenter ${install.version} has none.`,
      remedy: applyCrds(install.version),
    });
  }
  const fault = converting.length > 0 ? misconfiguredConversion(install, converting) : undefined;
  if (fault) return [conversionBroken.found(fault)];
  return conversionFailures.slice(0, 1).map((failure) =>
    conversionBroken.found({
      message: `The API server cannot convert Karpenter's objects: ${failure}`,
      remedy: 'A plan looks for the cause:\nkarpenter-upgrade plan --to latest',
    }),
  );
}

function applyCrds(version: string): string {
  return `Apply the karpenter-crd chart of ${version}, wherever the CRDs are managed. Helm never updates those that came with the controller's chart.`;
}

/** Compares the schemas themselves, since a label can lie. */
export function crdFieldFindings({ crds, install: { version } }: Cluster, ofRelease: CrdFields[]): Finding[] {
  const differences = ofRelease.flatMap(({ name, apiVersion, fields }) => {
    const live = crds.find(({ metadata }) => metadata.name === name);
    const present = live && fieldsOf(live.spec, apiVersion);
    const beyond = (some: string[], others: string[]): string[] =>
      outermost(some.filter((field) => !others.includes(field))).map((field) => name.split('.')[0] + field);
    return present ? [{ lacking: beyond(fields, present), extra: beyond(present, fields) }] : [];
  });
  const [lacking, extra] = [differences.flatMap((one) => one.lacking), differences.flatMap((one) => one.extra)];
  if (lacking.length > 0) {
    const message = `The CRDs are not those of Karpenter ${version}: they lack ${counted('field', lacking)}.`;
    return [crdsOutdated.found({ message, remedy: applyCrds(version) })];
  }
  return crdsNewer.foundIf(extra.length > 0, {
    message: `The CRDs take ${counted('field', extra)} that Karpenter ${version} ignores.`,
    remedy: 'Leave those unset until the controller has been upgraded to the release that the CRDs came with.',
  });
}

function outermost(fields: string[]): string[] {
  return fields.filter((field) => !fields.some((other) => field.startsWith(`${other}.`)));
}
