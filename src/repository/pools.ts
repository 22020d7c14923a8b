import { Refusal } from '../api/problem.ts';
import type { ConvertOptions } from '../karpenter/conversion/index.ts';
import { eraOf, hasReached } from '../karpenter/releases.ts';
import { classSettingsOf } from '../karpenter/values/index.ts';
import { convertInCheckout, type CheckoutConversion } from './convert-checkout.ts';
import { PROSE } from './layouts/other.ts';
import { concernsConversion, SKIPPED, type Unconverted } from './objects/index.ts';
import { isKustomization } from './objects/kustomize.ts';
import { oldObjectsIn, type OldObject } from './old-objects.ts';
import { installsFor, formatInstall, type Install, type Inventory } from './scan.ts';
import { mergedValues, stackOf } from './values.ts';

/** `due` is on the hop whose release lacks the old API. `now` is as soon as the release has the new one. */
export type PoolTiming = 'due' | 'now' | 'never';

export interface PoolRequest {
  from: string;
  to: string;
  pools: PoolTiming;
  identity?: Pick<ConvertOptions, 'role' | 'instanceProfile' | 'profileRoles'>;
  /** Set when a run has asked for the pools, and so keeps the order itself. */
  asked?: { isOurs: (file: string) => boolean } & Pick<ConvertOptions, 'poolsToRepoint'>;
}

export interface PoolResult {
  notes: string[];
  remaining: string[];
}

type ApiVersion = ConvertOptions['to'];

/** The release that first has each API, beside the one before it. */
const BRIDGES = { v1beta1: '0.32', v1: '1.0' } as const;
const WAY_OUT = 'No file was changed. Correct that, or pass --pools never and convert the pools yourself.';

/** Converts the pools and classes that belong to these installs, in the checkout's memory. */
export async function convertPools(
  inventory: Inventory,
  installs: Install[],
  request: PoolRequest,
): Promise<PoolResult> {
  const { checkout } = inventory;
  const isOurs = request.asked?.isOurs ?? holdsPoolsOf(inventory, installs);
  const api = apiFor(request);
  const pending = (version: ApiVersion | undefined): OldObject[] =>
    oldObjectsIn(checkout).filter((object) => version && isOlderThan(object, version) && isOurs(object.file));
  if (request.pools === 'never' || pending(api).length === 0 || !api) return notConverted(pending, request);
  for (const { file } of pending(api))
    refuseIfShared(
      file,
      inventory.installs.filter((one) => !installs.includes(one)),
      installsFor(file, inventory.installs),
      api,
    );
  const total = pending(api).length;
  const hadAlpha = pending('v1beta1').length > 0;
  try {
    const classSettings = hadAlpha ? classSettingsOfFirst(installs) : undefined;
    // A kustomization or a patch need not name Karpenter.
    const candidates = new Set([...checkout.mentioning, ...checkout.paths.filter(isKustomization)]);
    const files = [...candidates].filter(
      (name) => !PROSE.test(name) && isOurs(name) && concernsConversion({ name, text: checkout.read(name) }),
    );
    const result = await convertInCheckout(checkout, files, { ...optionsOf(request), to: api, classSettings });
    return resultOf(result, request, pending(api).length < total ? [orderOfPools(api, request.to, hadAlpha)] : []);
  } catch (error) {
    throw withWayOut(error, request);
  }
}

export function holdsPoolsOf({ checkout, installs: all }: Inventory, installs: Install[]): (file: string) => boolean {
  return (file) =>
    checkout.cached(`pools in ${file} serve ${installs[0]?.pin.place.id}`, () =>
      installsFor(file, all).some((one) => installs.includes(one)),
    );
}

function classSettingsOfFirst([install]: Install[]): ConvertOptions['classSettings'] {
  return install && classSettingsOf(mergedValues(stackOf(install.values)));
}

function optionsOf({ identity, asked }: PoolRequest): Omit<ConvertOptions, 'to'> {
  const identityRemedy = 'Pass --role NAME or --instance-profile NAME.';
  return { ...identity, identityRemedy, poolsToRepoint: asked?.poolsToRepoint };
}

/** A run that asks for the pools has had any drift accepted. */
function resultOf(result: CheckoutConversion, { asked }: PoolRequest, order: string[]): PoolResult {
  const drifts = result.warnings.filter((warning) => !asked && warning.includes('will be replaced'));
  return {
    notes: result.warnings.filter((warning) => !drifts.includes(warning) && !warning.includes(SKIPPED)),
    remaining: [...drifts, ...result.remaining, ...result.unconverted.map(byHand), ...(asked ? [] : order)],
  };
}

function withWayOut(error: unknown, { asked }: PoolRequest): unknown {
  if (!(error instanceof Refusal)) return error;
  const wayOut = asked ? 'No file was changed. Correct that, or commit what `status --changes` prints.' : WAY_OUT;
  return new Refusal(`The pools could not be converted.\n${error.message}\n${wayOut}`);
}

function byHand({ file, line, reason, edits }: Unconverted): string {
  const lines = edits.map((edit) => `\n    ${file}:${edit.line}: ${edit.text}`).join('');
  return `${file}:${line}: This file still has old objects, because ${reason}. Make these edits before the change is applied. If Terraform applies it, take it out of the state and import it again, or it is destroyed.${lines}`;
}

function apiFor({ to, pools }: PoolRequest): ApiVersion | undefined {
  const isEarly = pools === 'now';
  if (hasReached(to, isEarly ? 'beta+v1' : 'v1')) return 'v1';
  return hasReached(to, isEarly ? 'alpha+beta' : 'beta') ? 'v1beta1' : undefined;
}

function isOlderThan({ apiVersion }: OldObject, api: ApiVersion): boolean {
  return api === 'v1' || apiVersion.includes('alpha');
}

function notConverted(pending: (api: ApiVersion | undefined) => OldObject[], request: PoolRequest): PoolResult {
  const due = pending(apiFor(request));
  const coming = pending(apiFor({ ...request, pools: 'now' }));
  const remaining = due.map(
    ({ file, line, kind, apiVersion }) =>
      `${file}:${line}: This ${kind} is ${apiVersion}, which ${request.to} does not have. Convert it before this change is applied.`,
  );
  const note = `The pools stay as they are, since ${request.to} still has their API. They are converted on the hop after it, or once it runs, by this command with --pools now.`;
  return { notes: coming.length > due.length ? [note] : [], remaining };
}

function refuseIfShared(file: string, others: Install[], users: Install[], api: ApiVersion): void {
  const era = api === 'v1' ? 'beta+v1' : 'alpha+beta';
  const behind = users.find(
    (one) => others.includes(one) && one.version !== undefined && !hasReached(one.version, era),
  );
  if (!behind) return;
  throw new Refusal(
    `The pools in ${file} must become ${api}, but they may also serve ${formatInstall(behind)}, whose ${behind.version} cannot read that. ` +
      `Bring that install to ${BRIDGES[api]} first, or pass --pools never and convert the pools yourself. No file was changed.`,
  );
}

function orderOfPools(api: ApiVersion, to: string, hadAlpha: boolean): string {
  if (hadAlpha) {
    return `The Provisioners have become NodePools. A Provisioner that is pruned takes its nodes with it, so apply this only when \`status\` shows that a run on ${BRIDGES.v1beta1} has moved every node to a NodePool.`;
  }
  const before = eraOf(to) === 'v1' ? `, and before the CRDs of ${to}` : '';
  return `The pools are now ${api}. Apply them while ${BRIDGES[api]} runs${before}: when a run asks for them, if there is one.`;
}
