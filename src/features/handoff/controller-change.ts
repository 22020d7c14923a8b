import { CONTROLLER_CHART } from '../../karpenter/names.ts';
import { editsBetween, type ValueEdit } from '../../karpenter/owners/edits.ts';
import type { Owner } from '../../karpenter/ownership.ts';
import { chartVersionOf, hasConversionWebhook, hasReached } from '../../karpenter/releases.ts';
import { keyOf } from '../../karpenter/values/tree.ts';
import type { JsonObject } from '../../lib/json.ts';
import type { Install } from '../../observe/install.ts';
import type { PendingChange } from '../step.ts';
import { pendingChangeOf } from './publication.ts';

export interface ControllerRequest {
  owner: Owner;
  install: Install;
  version: string;
  before: JsonObject;
  values: JsonObject;
}

export function controllerChange({ owner, install, version, before, values }: ControllerRequest): PendingChange {
  const hasWebhook = hasConversionWebhook(version) || !hasReached(version, 'beta');
  const certificate = hasWebhook ? `${install.fullName}-cert` : undefined;
  const chart = {
    name: CONTROLLER_CHART,
    version: chartVersionOf(version),
    release: { namespace: install.namespace, name: install.releaseName },
    values,
    valueEdits: editsBetween(before, values),
  };
  const { patches, notes = [] } = install.ownership.delivery.changeController?.({ ...chart, certificate }) ?? {};
  const summary = `Deploy the chart ${chart.name} ${chart.version} with the published values, and without its CRDs.`;
  return pendingChangeOf({ owners: [owner], charts: [chart], patches }, summary, [
    ...notes,
    ...keyNotes(chart.valueEdits),
    'values.yaml holds all of the values. It may hold secrets, so read it before you commit it.',
    ...(patches ? [] : byHand(install, certificate)),
  ]);
}

function keyNotes(edits: ValueEdit[]): string[] {
  const keysOf = (isRemoval: boolean): string =>
    edits
      .filter(({ value }) => (value === undefined) === isRemoval)
      .map(({ path }) => keyOf(path))
      .join(', ');
  const [set, removed] = [keysOf(false), keysOf(true)];
  const notes = [set && `Values to set: ${set}.`, removed && `Values to remove: ${removed}.`].filter(Boolean);
  return notes.length > 0 ? notes : ['No value changes.'];
}

function byHand({ releaseName, namespace, inexpressible }: Install, certificate: string | undefined): string[] {
  return [
    `Keep the release name ${releaseName} and the namespace ${namespace}. If a chart of your own wraps Karpenter's, change the version of that dependency, and put the values under its name. Do not install Karpenter's chart in place of yours: Helm would delete all else that yours holds, pools included.`,
    "Leave out the chart's crds/ folder: skipCrds in Argo CD, crds: Skip in Flux, skip_crds in Terraform. It names the wrong conversion Service, and the CRDs have steps of their own.",
    'If your source holds the CRDs as plain manifests, leave them in it as they are. A tool that removes a CRD deletes every node.',
    ...(certificate
      ? [
          `The controller itself writes the data of Secret ${certificate}, and .webhooks of its webhook configurations. Have your tool ignore those differences.`,
        ]
      : []),
    ...(inexpressible.length > 0
      ? [`The values were read from the live objects. Carry these edits over yourself: ${inexpressible.join(', ')}.`]
      : []),
  ];
}
