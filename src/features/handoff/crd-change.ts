import type { ReleaseRef } from '../../clients/helm/releases.ts';
import type { ConversionService } from '../../karpenter/crds.ts';
import { crdChartValues } from '../../karpenter/handoff/crd-values.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import type { Owner } from '../../karpenter/ownership.ts';
import { chartVersionOf } from '../../karpenter/releases.ts';
import { yamlOf } from '../../karpenter/yaml-text.ts';
import type { Delivery } from '../../observe/delivery.ts';
import type { ControllerOwnership } from '../../observe/owners.ts';
import type { PendingChange } from '../step.ts';
import { crdsInArgoCd, newCrdApplication } from './argocd.ts';
import { crdsInFlux, newCrdRelease } from './flux.ts';
import { NOTHING, pendingChangeOf, type CrdEdit, type Publication } from './publication.ts';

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
  const edit: CrdEdit = {
    chartVersion: chartVersionOf(version),
    values: crdChartValues(version, conversion, losingConversion.length > 0),
    release: request.release ?? { namespace, name: CRD_CHART },
    converts: conversion !== undefined,
    dropsConversion: losingConversion.length > 0,
  };
  const patch = inOwnSource(request, edit) ?? inNewSource(request, edit) ?? NOTHING;
  const notes = [
    'crd-values.yaml holds the values. Never delete a CRD or uninstall its release: that deletes every node.',
    ...(patch.isByHand ? byHand(owner, edit) : []),
    ...(edit.dropsConversion ? [leftoverNote(losingConversion)] : []),
  ];
  const summary = `Apply the chart ${CRD_CHART} ${edit.chartVersion} with the published values.`;
  return pendingChangeOf(owner, summary, patch, {
    files: { 'crd-values.yaml': yamlOf(edit.values) },
    notes,
  });
}

function inOwnSource({ deliveries }: CrdRequest, edit: CrdEdit): Publication | undefined {
  return deliveries
    .map(
      ({ application, flux }) => (application && crdsInArgoCd(application, edit)) ?? (flux && crdsInFlux(flux, edit)),
    )
    .find(Boolean);
}

/** Only where the CRDs come from the controller's chart. Beside a source of their own, it would be a second owner. */
function inNewSource(
  { owner, controller: { controller, delivery } }: CrdRequest,
  edit: CrdEdit,
): Publication | undefined {
  if (owner.kind !== controller?.kind || owner.name !== controller.name) return undefined;
  // A second Helm release of the same name would take the place of the first.
  if (owner.kind === 'HelmRelease' && edit.release.name !== CRD_CHART) return undefined;
  const name = crdSourceName(owner.name);
  const { application, flux } = delivery;
  return (application && newCrdApplication(application, name, edit)) ?? (flux && newCrdRelease(flux, name, edit));
}

function byHand(owner: Owner, { chartVersion, release, converts }: CrdEdit): string[] {
  const render = `helm template ${release.name} oci://public.ecr.aws/karpenter/${CRD_CHART} --version ${chartVersion} --namespace ${release.namespace} --values crd-values.yaml`;
  const place = `${release.namespace}/${release.name}`;
  // The chart, installed under the name of a release that holds more than the CRDs, would delete the rest.
  const isTaken = owner.kind === 'Helm release' || release.name !== CRD_CHART;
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
