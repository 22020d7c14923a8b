import type { ReleaseRef } from '../../clients/helm/releases.ts';
import type { ConversionService } from '../../karpenter/crds.ts';
import { crdChartValues } from '../../karpenter/hop-values.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import { editsBetween } from '../../karpenter/owners/edits.ts';
import type { CrdEdit, Delivery, Proposal } from '../../karpenter/owners/owner.ts';
import { crdAnnotations, isPlainHelm, type Owner } from '../../karpenter/ownership.ts';
import { chartVersionOf } from '../../karpenter/releases.ts';
import type { ControllerOwnership } from '../../observe/owners.ts';
import type { PendingChange } from '../step.ts';
import { pendingChangeOf } from './publication.ts';

export interface CrdRequest {
  owner: Owner;
  version: string;
  conversion: ConversionService | undefined;
  controller: ControllerOwnership;
  /** Where the CRD chart may be declared already. */
  deliveries: Delivery[];
  /** The Helm release that the CRDs name. */
  release: ReleaseRef | undefined;
  /** Karpenter's. */
  namespace: string;
  /** The CRDs that have a conversion webhook, and will have none. */
  losingConversion: string[];
}

/** The CRD chart's own Application or HelmRelease is named after the controller's. */
export function crdSourceName(controllerSource: string): string {
  return `${controllerSource}-crd`;
}

export function crdChange(request: CrdRequest): PendingChange {
  const { owner, version, conversion, losingConversion, namespace } = request;
  const dropsConversion = losingConversion.length > 0;
  const values = crdChartValues(version, conversion, dropsConversion);
  const { webhook, ...others } = values;
  const chart = {
    name: CRD_CHART,
    version: chartVersionOf(version),
    release: request.release ?? { namespace, name: CRD_CHART },
    values,
    // The source may have other values. `webhook` is set whole, or goes.
    valueEdits: [{ path: ['webhook'], value: webhook }, ...editsBetween({}, others)],
  };
  const edit = { ...chart, converts: conversion !== undefined, dropsConversion, protection: crdAnnotations() };
  const { patches, newSource, notes = [] } = propose(request, edit) ?? {};
  const summary = `Apply the chart ${chart.name} ${chart.version} with the published values.`;
  return pendingChangeOf({ owners: [owner], charts: [chart], patches, newSource }, summary, [
    ...notes,
    'crd-values.yaml holds the values. Never delete a CRD or uninstall its release: that deletes every node.',
    ...(patches ? [] : byHand(owner, edit)),
    ...(dropsConversion ? [leftoverNote(losingConversion)] : []),
  ]);
}

function propose(
  { owner, deliveries, controller: { controller, delivery } }: CrdRequest,
  edit: CrdEdit,
): Proposal | undefined {
  const inOwnSource = deliveries.map((one) => one.changeCrds?.(edit)).find(Boolean);
  // A new source is only for CRDs that come from the controller's chart. Otherwise it would be a second owner.
  const comeWithController = owner.kind === controller?.kind && owner.name === controller.name;
  return inOwnSource ?? (comeWithController ? delivery.addCrdSource?.(crdSourceName(owner.name), edit) : undefined);
}

function byHand(owner: Owner, { version, release, converts }: CrdEdit): string[] {
  const render = `helm template ${release.name} oci://public.ecr.aws/karpenter/${CRD_CHART} --version ${version} --namespace ${release.namespace} --values crd-values.yaml`;
  const place = `${release.namespace}/${release.name}`;
  // The chart, installed under the name of a release that holds more than the CRDs, would delete the rest.
  const isTaken = isPlainHelm(owner) || release.name !== CRD_CHART;
  return [
    isTaken
      ? `The CRDs are part of Helm release ${place}, so change them in its source. If a chart of your own wraps ${CRD_CHART}, change the version of that dependency, and put the values under its name. Do not install ${CRD_CHART} in place of your chart.`
      : `If a source deploys ${CRD_CHART} already, alone or as a dependency, change it there. Otherwise make it a source of its own, the release ${place}, and have the controller's source leave out its crds/ folder.`,
    `If Git holds the CRDs as plain manifests, edit those files in place, to the output of: ${render}`,
    'The first Helm install over existing CRDs may record them and change nothing. If the run still waits after it, point kubectl at this cluster and pipe that output to: kubectl apply --server-side --force-conflicts -f -',
    ...(converts
      ? ['The controller writes caBundle and service.path in spec.conversion. Have your tool ignore those differences.']
      : []),
  ];
}

function leftoverNote(crds: string[]): string {
  const patch = '{"spec":{"conversion":{"strategy":"None","webhook":null}}}';
  return `If the apply is refused over spec.conversion, the cause is the caBundle that the controller wrote there. With the change committed, run this against this cluster and sync again: kubectl patch crd ${crds.join(' ')} --type merge -p '${patch}'`;
}
