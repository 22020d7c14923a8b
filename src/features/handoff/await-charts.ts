// Publishes a change of the charts, and sees whether their owners have applied it.
import { counted } from '../../api/finding.ts';
import { isTrue } from '../../clients/kube/schemas.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import type { Owner } from '../../karpenter/ownership.ts';
import { controllerContainerOf, declaredImageOf, envOf, type Deployment } from '../../observe/controller.ts';
import { readCrds } from '../../observe/crds.ts';
import type { Install } from '../../observe/install.ts';
import { observeSync } from '../../observe/owner-sync.ts';
import { readController, readInstall } from '../controller/release.ts';
import { DONE, waiting, type Inspection, type Notes, type StepContext, type Waiting } from '../step.ts';
import { declaredVersionOf } from '../verify/baseline.ts';
import { chartChange, controllerPart, type ControllerRequest } from './chart-change.ts';
import { inspectCrdWrites, readCrdPart, readCrdProgress, type CrdProgress, type WantedCrds } from './crd-progress.ts';
import { warningOfOrder } from './explanations.ts';
import type { ChartPart } from './instructions.ts';
import { inspectStray, noticeCrdsAhead } from './off-route-version.ts';
import { waitingFor, type Heading } from './publication.ts';

export interface WantedController {
  owner: Owner;
  /** Names of variables that show that the translated values came with the new version. */
  variables: string[];
  needsWebhook: boolean;
  readValues(install: Install): Promise<Pick<ControllerRequest, 'from' | 'before' | 'values'>>;
}

export interface WantedCharts {
  from: string;
  version: string;
  crds?: WantedCrds;
  controller?: WantedController;
  heading: Heading;
}

interface Lags {
  crds?: CrdProgress;
  /** What is not live yet, in words, by chart. */
  crdLag?: string;
  controllerLag?: string;
}

export async function awaitCharts(context: StepContext, wanted: WantedCharts): Promise<Inspection> {
  const deployment = await readController(context);
  const lags = await readLags(context, wanted, deployment);
  const { crds, crdLag, controllerLag } = lags;
  if (!crdLag && !controllerLag) {
    const pending = crds?.live.find(({ status }) => !isTrue(status.conditions, 'Established'));
    return pending ? waiting(`CRD ${pending.metadata.name} is not established yet`) : DONE;
  }
  return (
    (await inspectStray(context, deployment, wanted)) ??
    (wanted.crds && crds && (await inspectCrdWrites(context, wanted.crds, crds))) ??
    publish(context, wanted, lags)
  );
}

async function readLags(context: StepContext, wanted: WantedCharts, deployment: Deployment): Promise<Lags> {
  const crds = wanted.crds && (await readCrdProgress(context, wanted.crds));
  const names = crds?.behind.map(({ metadata }) => metadata.name) ?? [];
  return {
    crds,
    crdLag: names.length > 0 ? `${counted('CRD', names)} to go` : undefined,
    controllerLag: wanted.controller && lagOf(deployment, wanted.version, wanted.controller, context.notes),
  };
}

/** What the Deployment still lacks; undefined once the change is live. */
function lagOf(deployment: Deployment, version: string, wanted: WantedController, notes: Notes): string | undefined {
  const image = declaredImageOf(deployment);
  if (declaredVersionOf(deployment, notes) !== version) return `the controller's image is ${image.split('@')[0]}`;
  const { spec } = deployment.spec.template;
  const names = controllerContainerOf(spec)?.env.map(({ name }) => name) ?? [];
  const missing = wanted.variables.filter((name) => !names.includes(name));
  if (missing.length > 0)
    return `the controller has the new image, but not the new values: ${missing.join(', ')} is not set`;
  const isWebhookOff = wanted.needsWebhook && envOf(spec).DISABLE_WEBHOOK === 'true';
  return isWebhookOff ? 'the controller has the new image, but its webhook is off' : undefined;
}

/** Both charts stay in the change until both are live, so that it is the same commit all along. */
async function publish(context: StepContext, wanted: WantedCharts, lags: Lags): Promise<Waiting> {
  const install = await readInstall(context);
  const live = lags.crds?.live ?? (await readCrds(context.kube));
  const parts = [
    ...(wanted.crds ? [await readCrdPart(context, { conversion: undefined, ...wanted.crds }, { live, install })] : []),
    ...(wanted.controller ? [await readControllerPart(wanted.controller, wanted.version, install)] : []),
  ];
  const change = chartChange(parts, wanted.heading);
  const requests = parts
    .filter(({ chart }) => (chart.name === CRD_CHART ? lags.crdLag : lags.controllerLag))
    .map(({ owner, source = owner, chart }) => ({ owner: source, chart }));
  const sync = await observeSync(context.kube, requests, install.values);
  const wait = waitingFor(change, messageOfWait(change.owner, wanted, lags), sync);
  return noticeCrdsAhead(context, wait, wanted, { live, install });
}

export function messageOfWait(owner: string, wanted: WantedCharts, { crdLag, controllerLag }: Lags): string {
  const task = wanted.controller ? `deploy Karpenter ${wanted.version}` : `apply the ${wanted.version} CRDs`;
  const lag = [crdLag, controllerLag].filter(Boolean).join(', and ');
  const isControllerFirst = wanted.controller && !controllerLag;
  return [`Waiting for ${owner} to ${task}: ${lag}.`, ...(isControllerFirst ? warningOfOrder(wanted) : [])].join(' ');
}

async function readControllerPart(wanted: WantedController, version: string, install: Install): Promise<ChartPart> {
  const { delivery } = install.ownership;
  return controllerPart({ owner: wanted.owner, delivery, install, version, ...(await wanted.readValues(install)) });
}
