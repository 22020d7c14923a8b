import type { PlanContext } from '../features/check.ts';
import { adoptInstall } from '../features/controller/adopt-install.ts';
import { upgradeController } from '../features/controller/upgrade-controller.ts';
import { verifyRollout } from '../features/controller/verify-rollout.ts';
import { proveWebhook } from '../features/crds/admission-webhooks.ts';
import { applyCrds, verifyCrds } from '../features/crds/apply-crds.ts';
import { awaitController, awaitCrds, awaitRelease, type ControllerArgs } from '../features/handoff/await-owner.ts';
import { protectCrds } from '../features/handoff/protect-crds.ts';
import type { RegisteredStep } from '../features/catalogue.ts';
import { isOrderFree, orderOfHop, type Hop, type HopPart, type Move } from '../karpenter/hops.ts';
import { CRD_CHART } from '../karpenter/names.ts';
import type { Owner } from '../karpenter/ownership.ts';
import { eraOf, hasConversionWebhook } from '../karpenter/releases.ts';
import { nameOf } from '../karpenter/values/env.ts';
import { asList, valueOf } from '../karpenter/values/tree.ts';
import type { Adoption } from '../observe/adoption.ts';
import type { Cluster } from '../observe/cluster.ts';
import type { HopSources } from '../observe/sources.ts';

export interface HopInput extends Hop {
  sources: HopSources;
  /** The steps that give the controller's role this hop's rights. */
  attach: RegisteredStep[];
  awsFiles: Record<string, string>;
}

// A chart ignores a key that it has renamed, so an owner that changes only the version loses these without a word.
const TELLTALE_VARIABLES = ['CLUSTER_NAME', 'INTERRUPTION_QUEUE', 'WEBHOOK_PORT'];

export function moveOf(cluster: Cluster, { from, to, isFirst }: Hop): Move {
  return { from, to, converting: isFirst ? cluster.converting : hasConversionWebhook(from) };
}

export function crdReleaseOf({ crdRelease, install }: Cluster): { namespace: string; name: string } {
  const { namespace, name } = crdRelease?.live ?? { namespace: install.namespace, name: CRD_CHART };
  return { namespace, name };
}

/** The heart of a hop: its CRDs and its controller, each changed by whoever owns it. */
export function stepsOfChange(context: PlanContext, hop: HopInput): RegisteredStep[] {
  const { cluster, sources } = context;
  const adoption = hop.isFirst ? sources.adoption : undefined;
  const webhookProof = startsBetaWebhook(cluster, hop) ? [proveWebhook.plan(hop.to, {})] : [];
  const stepsOf = (part: HopPart): RegisteredStep[] =>
    part === 'controller'
      ? [controllerStep(context, hop), verifyRollout.plan(hop.to, { version: hop.to }), ...webhookProof]
      : [crdStep(cluster, hop, part === 'crds-without-conversion')];
  return [
    ...(adoption ? stepsOfAdoption(hop.to, adoption) : []),
    ...(cluster.owners.crds ? [protectCrds.plan(hop.to, { owner: cluster.owners.crds })] : []),
    ...(stepsOfOneCommit(context, hop) ?? orderOfHop(moveOf(cluster, hop)).flatMap(stepsOf)),
  ];
}

/** Undefined where the order matters, or where no one commit could reach both owners. */
function stepsOfOneCommit(context: PlanContext, hop: HopInput): RegisteredStep[] | undefined {
  const { controller, crds: crdOwner } = context.cluster.owners;
  if (!controller || crdOwner?.kind !== controller.kind || !isOrderFree(hop)) return undefined;
  const args = { ...handOffOf(context, hop, controller), crdOwner };
  return [awaitRelease.plan(hop.to, args), verifyRollout.plan(hop.to, { version: hop.to })];
}

/** The late beta patches bring the conversion webhook, and admission webhooks on the same port. */
function startsBetaWebhook(cluster: Cluster, hop: Hop): boolean {
  return eraOf(hop.to) === 'beta' && hasConversionWebhook(hop.to) && !moveOf(cluster, hop).converting;
}

export function stepsToVerifyCrds(cluster: Cluster, { to: version, sources }: HopInput): RegisteredStep[] {
  const { crdChartDigest: digest, conversionService: conversion } = sources;
  if (cluster.owners.crds) return [];
  return [verifyCrds.plan(version, { version, digest, release: crdReleaseOf(cluster), conversion })];
}

/** Adoption may roll the pods. They must be seen to run on the rebuilt values, which a rollback returns to. */
function stepsOfAdoption(hop: string, { version, chart }: Adoption): RegisteredStep[] {
  return [adoptInstall.plan(hop, { version, digest: chart.digest }), verifyRollout.plan(hop, { version })];
}

function crdStep(cluster: Cluster, { from, to: version, sources }: HopInput, isInterim: boolean): RegisteredStep {
  const conversion = isInterim ? undefined : sources.conversionService;
  const owner = cluster.owners.crds;
  return owner
    ? awaitCrds.plan(version, { from, version, owner, conversion, isInterim })
    : applyCrds.plan(version, { version, digest: sources.crdChartDigest, release: crdReleaseOf(cluster), conversion });
}

function controllerStep(context: PlanContext, hop: HopInput): RegisteredStep {
  const { cluster, route } = context;
  const { to: version, sources } = hop;
  const owner = cluster.owners.controller;
  if (owner) return awaitController.plan(version, handOffOf(context, hop, owner));
  const isTarget = version === route.target;
  const addsWebhooks = startsBetaWebhook(cluster, hop) && !cluster.install.settings.webhookEnabled;
  return upgradeController.plan(version, { version, digest: sources.chartDigest, isTarget, addsWebhooks });
}

function handOffOf({ cluster, route }: PlanContext, hop: HopInput, owner: Owner): ControllerArgs {
  const { from, to: version, sources } = hop;
  const rendered = sources.manifest
    .flatMap((object) => asList(valueOf(object, 'spec.template.spec.containers')))
    .flatMap((container) => asList(valueOf(container, 'env')).map(nameOf));
  const variables = TELLTALE_VARIABLES.filter((name) => rendered.includes(name));
  const valuesVersion = hop.isFirst ? cluster.install.valuesVersion : from;
  return { from, version, owner, valuesVersion, isTarget: version === route.target, variables };
}
