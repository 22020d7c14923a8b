// The commits that take a held hop back, where other owners have the charts. They are offered, and never waited for.
import semver from 'semver';
import { backupName, readBackup, type Backup } from '../../clients/backups.ts';
import { conversionServiceOf } from '../../karpenter/crds.ts';
import { isOrderFree, orderOfUndo } from '../../karpenter/hops.ts';
import type { Owner } from '../../karpenter/ownership.ts';
import { obstacleToGoingBack } from '../../karpenter/routes.ts';
import type { Inspection, PendingChange, PlannedStep, StepContext } from '../step.ts';
import { awaitCharts, type WantedCharts } from './await-charts.ts';
import { ownersOfStep } from './await-owner.ts';
import { summaryOfMove, type ChartMove } from './explanations.ts';
import type { Heading } from './publication.ts';

export type HopStep = PlannedStep & { state: string };
type Part = Exclude<ChartMove['part'], 'crds-without-conversion'>;

interface Owners {
  controller?: Owner;
  crds?: Owner;
}

/** The first commit of the way back that is not live yet. Undefined once all are, and where no revert would be safe. */
export async function readWayBack(context: StepContext, steps: HopStep[]): Promise<PendingChange | undefined> {
  const isHandOff = (step: HopStep): boolean => Object.values(ownersOfStep(step)).some(Boolean);
  const begun = steps.filter(({ state }) => state !== 'Pending');
  const isPastReturn = begun.some((step) => !step.reversible && !isHandOff(step));
  if (!begun.some(isHandOff) || isPastReturn) return undefined;
  const { store, runId, hop } = context;
  const backup = await readBackup(store, backupName(runId, hop));
  if (!semver.gt(hop, backup.version) || obstacleToGoingBack(hop, backup.version)) return undefined;

  const all = steps.map(ownersOfStep);
  const owners = { controller: all.find((one) => one.controller)?.controller, crds: all.find((one) => one.crds)?.crds };
  for (const part of partsOf(hop, backup, owners)) {
    const inspection = await inspectCommit(context, wantedFor(part, hop, backup, owners));
    if (inspection.state !== 'Done') return inspection.state === 'Waiting' ? inspection.pendingChange : undefined;
  }
  return undefined;
}

/** It ends where the operator's own part would come, since that takes a run. */
function partsOf(hop: string, { version, crds }: Backup, owners: Owners): Part[] {
  if (isOrderFree({ from: hop, to: version })) {
    const isOneTool = owners.controller?.kind === owners.crds?.kind;
    return isOneTool ? ['crds-controller'] : (['controller', 'crds'] as const).filter((part) => owners[part]);
  }
  const order = orderOfUndo({ from: version, to: hop, converting: crds.some(({ spec }) => conversionServiceOf(spec)) });
  const end = order.findIndex((part) => !owners[part]);
  return end < 0 ? order : order.slice(0, end);
}

function wantedFor(part: Part, hop: string, backup: Backup, owners: Owners): WantedCharts {
  const move = { from: hop, version: backup.version };
  const conversion = backup.crds.map(({ spec }) => conversionServiceOf(spec)).find(Boolean);
  const { crds, controller } = owners;
  return {
    ...move,
    heading: headingOf(part, hop, backup.version),
    crds: crds && part !== 'controller' ? { ...move, owner: crds, conversion, isInterim: false } : undefined,
    controller:
      controller && part !== 'crds'
        ? {
            owner: controller,
            variables: [],
            needsWebhook: conversion !== undefined,
            readValues: ({ values }) => Promise.resolve({ from: hop, before: values, values: backup.values }),
          }
        : undefined,
  };
}

/** What the owner's apply needs of the CRDs is done first, as in a hop. */
async function inspectCommit(context: StepContext, wanted: WantedCharts): Promise<Inspection> {
  const inspection = await awaitCharts(context, wanted);
  if (inspection.state !== 'ToDo' || context.spec.suspend) return inspection;
  await inspection.apply();
  return awaitCharts(context, wanted);
}

function headingOf(part: Part, hop: string, version: string): Heading {
  const explanation = {
    title: `Take Karpenter back to ${version}${{ crds: ': its CRDs', controller: ': its controller', 'crds-controller': '' }[part]}`,
    why: `The hop to ${hop} has failed, and is held. This is for going back instead of trying again.`,
    safety: `The version and the values are those of the backup from before the hop. The parts go back in an order that keeps the controller and its CRDs working together. No CRD is deleted.`,
    next: `If the way back has another commit, that is published once this is live. When none is left, set spec.targetVersion to "${version}", and a run checks that release and releases the nodes.`,
  };
  return { id: `${hop}-${part}-way-back`, purpose: 'WayBack', summary: summaryOfMove({ part, version }), explanation };
}
