// One commit that moves the CRD chart, the controller's chart, or both, in the terms of whoever owns each.
import type { ReleaseRef } from '../../clients/helm/releases.ts';
import type { ConversionService } from '../../karpenter/crds.ts';
import { crdChartValues } from '../../karpenter/hop-values.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../../karpenter/names.ts';
import { editsBetween, patchesOf, type ChangeEdits, type ChartEdit } from '../../karpenter/owners/edits.ts';
import type { Delivery, Proposal } from '../../karpenter/owners/owner.ts';
import { crdAnnotations, typeOfOwner, type Owner } from '../../karpenter/ownership.ts';
import { chartVersionOf, hasConversionWebhook, hasReached } from '../../karpenter/releases.ts';
import type { JsonObject } from '../../lib/json.ts';
import type { Install } from '../../observe/install.ts';
import type { PendingChange } from '../step.ts';
import { instructionsFor, poolInstructionsFor, type ChartPart } from './instructions.ts';
import { pendingChangeOf, type Heading } from './publication.ts';

export function chartChange(
  parts: ChartPart[],
  heading: Heading,
  { objects }: Pick<ChangeEdits, 'objects'> = {},
): PendingChange {
  const proposals = parts.flatMap(({ proposal }) => proposal ?? []);
  const patches = patchesOf(proposals.flatMap(({ edits }) => edits));
  const edits = {
    owners: parts.map(({ owner }) => owner),
    charts: parts.map(({ chart }) => chart),
    patches: patches.length > 0 ? patches : undefined,
    newSource: proposals.find(({ newSource }) => newSource)?.newSource,
    objects,
  };
  const notes = [...parts.flatMap(instructionsFor), ...(objects ? poolInstructionsFor(edits.owners) : [])];
  return pendingChangeOf(edits, heading, notes);
}

export interface ControllerRequest {
  owner: Owner;
  delivery: Delivery;
  install: Install;
  /** The release that `before` is written for. */
  from: string;
  version: string;
  before: JsonObject;
  values: JsonObject;
}

export function hasWebhook(version: string): boolean {
  return hasConversionWebhook(version) || !hasReached(version, 'beta');
}

export function webhookRules(owner: Owner, { fullName }: Install): JsonObject[] {
  return typeOfOwner(owner).ignoreRules?.webhooks(`${fullName}-cert`) ?? [];
}

export function controllerPart(request: ControllerRequest): ChartPart {
  const { owner, delivery, install, from, version, before, values } = request;
  const rules = hasWebhook(version) ? webhookRules(owner, install) : [];
  const chart: ChartEdit = {
    name: CONTROLLER_CHART,
    version: chartVersionOf(version),
    from,
    release: { namespace: install.namespace, name: install.releaseName },
    values,
    valueEdits: editsBetween(before, values),
    ignore: rules.length > 0 ? { add: rules, remove: [] } : undefined,
  };
  const proposal = delivery.changeChart?.(chart) ?? delivery.changeGitSource?.(chart);
  const isWrapped = proposal?.isWrapped || (install.release && install.release.chartName !== CONTROLLER_CHART);
  return { owner, chart, proposal, isWrapped, inexpressible: install.inexpressible };
}

export interface CrdRequest {
  owner: Owner;
  from: string;
  version: string;
  conversion: ConversionService | undefined;
  /** The owner's, and then that of the source that an earlier change may have added beside it. */
  deliveries: [Delivery, Delivery];
  /** The CRDs' owner deploys the controller too. */
  comeWithController: boolean;
  release: ReleaseRef;
  /** The chart of that release, if it exists. */
  chartName?: string;
  isInstalled?: boolean;
}

/** The CRD chart's own Application or HelmRelease is named after the controller's. */
export function crdSourceOf(controller: Owner): Owner {
  return { ...controller, name: `${controller.name}-crd` };
}

export function crdPart(request: CrdRequest): ChartPart {
  const { owner, from, version, conversion, release, chartName = CRD_CHART, isInstalled } = request;
  const values = crdChartValues(version, conversion);
  const { webhook, ...others } = values;
  const chart: ChartEdit = {
    ...{ name: CRD_CHART, version: chartVersionOf(version), from, release, isInstalled, values },
    // The source may have other values. `webhook` is set whole, or goes.
    valueEdits: [
      ...(webhook || hasConversionWebhook(from) ? [{ path: ['webhook'], value: webhook }] : []),
      ...editsBetween({}, others),
    ],
    ignore: conversionRules(request),
  };
  const proposal = propose(request, chart);
  const isInSibling = request.deliveries[1].declaredVersion?.(CRD_CHART) !== undefined;
  const isWrapped = proposal?.isWrapped || chartName !== CRD_CHART;
  return { owner, source: isInSibling ? crdSourceOf(owner) : owner, chart, proposal, isWrapped };
}

function conversionRules({ owner, from, conversion }: CrdRequest): ChartEdit['ignore'] {
  const rules = typeOfOwner(owner).ignoreRules?.conversion ?? [];
  if (rules.length === 0) return undefined;
  if (conversion) return { add: rules, remove: [] };
  return hasConversionWebhook(from) ? { add: [], remove: rules } : undefined;
}

function propose({ owner, deliveries, comeWithController }: CrdRequest, chart: ChartEdit): Proposal | undefined {
  const [own] = deliveries;
  const source = { ...chart, protection: crdAnnotations() };
  return (
    deliveries.map((delivery) => delivery.changeChart?.(chart)).find(Boolean) ??
    // A new source is only for CRDs that come from the controller's chart. Otherwise it would be a second owner.
    (comeWithController ? own.addCrdSource?.(crdSourceOf(owner).name, source) : undefined) ??
    own.changeGitSource?.(chart)
  );
}
