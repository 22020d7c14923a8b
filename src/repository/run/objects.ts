// Brings the pools and classes of a checkout to what a run has published.
import { Refusal } from '../../api/problem.ts';
import { SPLIT_FROM } from '../../karpenter/conversion/kubelet-move.ts';
import { annotationOf, classNameOf, nameOf } from '../../karpenter/conversion/names.ts';
import { fenced, isFenced } from '../../karpenter/fence.ts';
import { NODE_CLASS, NODE_POOL, NODE_TEMPLATE, PROVISIONER } from '../../karpenter/names.ts';
import type { ChangeEdits } from '../../karpenter/owners/edits.ts';
import { lastOfEra } from '../../karpenter/releases.ts';
import { asMap } from '../../karpenter/values/tree.ts';
import { valueAt, type JsonObject } from '../../lib/json.ts';
import { readYaml } from '../../lib/yaml/index.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { TERRAFORM } from '../convert-checkout.ts';
import { terraformObjects } from '../hcl/objects.ts';
import { appendDocument, fileText, type Place } from '../place.ts';
import { convertPools, type PoolRequest, type PoolResult } from '../pools.ts';
import { nameOfObject, objectsOfKind } from '../related-files.ts';
import type { Install, Inventory } from '../scan.ts';
import { holdsReference } from './values.ts';

export interface ObjectsRequest extends Pick<ChangeEdits, 'objects' | 'removals'>, Pick<PoolRequest, 'identity'> {
  /** Empty for a checkout that holds only pools. */
  installs: Install[];
  isOurs: (file: string) => boolean;
}

const KINDS = [NODE_POOL, NODE_CLASS, PROVISIONER, NODE_TEMPLATE].map(({ kind }) => kind);
const CLASS_REFERENCE = ['spec', 'template', 'spec', 'nodeClassRef'];
const SEE_IT = '`status --changes` prints it.';

/** The checkout's own text is converted, since a live object has lost its comments and had its variables filled in. */
export async function changeObjects(inventory: Inventory, request: ObjectsRequest): Promise<PoolResult> {
  const { checkout } = inventory;
  const { objects = [], removals = [] } = request;
  if (objects.length + removals.length === 0) return { notes: [], remaining: [] };
  if (request.installs.length === 0) refuseNamesakes(await placesIn(checkout, request));
  // Provisioners that are being fenced must stay beside their successors.
  const keepsOld = objects.length === 0 || objects.some(({ kind }) => kind === PROVISIONER.kind);
  const { notes, remaining } = keepsOld ? { notes: [], remaining: [] } : await convert(inventory, request, objects);
  const attempt = async (object: JsonObject, action: string, edit: (places: Place[]) => void): Promise<void> => {
    const places = await placesIn(checkout, request);
    const reason = checkout.attempt(() => edit(places));
    const label = `${String(object.kind)} ${nameOf(object)}`;
    if (reason !== undefined) remaining.push(`${label}: ${action} It was not done, because ${reason}.`);
  };
  for (const object of objects)
    await attempt(object, `Apply it as published: ${SEE_IT}`, (places) => match(checkout, object, places));
  for (const { kind, name } of removals) {
    const object = { kind, metadata: { name } };
    await attempt(object, 'Remove it from its source.', (places) => remove(checkout, placesOf(object, places)));
  }
  return { notes, remaining };
}

function convert(inventory: Inventory, request: ObjectsRequest, objects: JsonObject[]): Promise<PoolResult> {
  const to = lastOfEra(objects.some(({ apiVersion }) => String(apiVersion).endsWith('/v1')) ? 'beta+v1' : 'alpha+beta');
  const copies = objects.filter((object) => annotationOf(object, SPLIT_FROM)).map(nameOf);
  const repointed = objects.filter((one) => one.kind === NODE_POOL.kind && copies.includes(classNameOf(one)));
  const asked = { isOurs: request.isOurs, poolsToRepoint: repointed.map(nameOf) };
  return convertPools(inventory, request.installs, { from: to, to, pools: 'now', identity: request.identity, asked });
}

async function placesIn(checkout: Checkout, { isOurs }: ObjectsRequest): Promise<Place[]> {
  const terraform = checkout.mentioning.filter((file) => TERRAFORM.test(file) && isOurs(file));
  return [
    ...KINDS.flatMap((kind) => objectsOfKind(checkout, kind)).filter(({ file }) => isOurs(file)),
    ...(await terraformObjects(checkout, terraform)).map(({ place }) => place),
  ].filter((place) => place.at('apiVersion').text?.startsWith('karpenter.'));
}

function placesOf(object: JsonObject, places: Place[]): Place[] {
  return places.filter((place) => place.at('kind').text === object.kind && nameOfObject(place) === nameOf(object));
}

/** With no install to say which cluster a folder is for, only the user can. */
function refuseNamesakes(places: Place[]): void {
  const pools = places.filter((place) => place.at(...CLASS_REFERENCE).value !== undefined);
  const twice = pools.map((place) => placesOf(place.map, pools)).find(({ length }) => length > 1);
  if (!twice) return;
  throw new Refusal(
    `One pool is declared in ${twice.map(String).join(' and in ')}. Give the folder of this cluster's pools with --path.`,
  );
}

/** Only the fields that a run changes are compared. */
function match(checkout: Checkout, object: JsonObject, places: Place[]): void {
  const found = placesOf(object, places);
  if (found.length === 0) return add(checkout, object, places);
  const [place] = found.toSorted((a, b) => JSON.stringify(b.value).length - JSON.stringify(a.value).length) as [Place];
  // The conversion has said why it left this one.
  if (place.at('apiVersion').text !== object.apiVersion) return;
  if (object.kind === PROVISIONER.kind && !isFenced(place.map)) place.set(fenced(place.map));
  for (const [key, value] of Object.entries(asMap(valueAt(object, CLASS_REFERENCE)))) {
    const field = place.at(...CLASS_REFERENCE, key);
    if (place.at(...CLASS_REFERENCE).value && !holdsReference(field.value)) field.set(value);
  }
  const kubelet = place.at('spec', 'kubelet');
  if (object.kind === NODE_CLASS.kind && kubelet.value === undefined) kubelet.set(valueAt(object, ['spec', 'kubelet']));
}

/** Beside the object that it was made from, and only if Git has all of that one's text already. */
function add(checkout: Checkout, object: JsonObject, places: Place[]): void {
  if (places.some((place) => place.at('kind').text === object.kind && holdsReference(nameOfObject(place)))) return;
  const name = annotationOf(object, SPLIT_FROM) ?? nameOf(object);
  const kinds = object.kind === NODE_POOL.kind ? [PROVISIONER] : [NODE_CLASS, NODE_TEMPLATE, PROVISIONER];
  const [origin] = kinds.flatMap(({ kind }) => placesOf({ kind, metadata: { name } }, places));
  if (!origin) throw new CannotEdit('it is not in this checkout');
  const userData = valueAt(object, ['spec', 'userData']);
  const hasOwnText = userData === undefined || userData === origin.at('spec', 'userData').value;
  if (TERRAFORM.test(origin.file) || holdsReference(origin.value) || !hasOwnText)
    throw new CannotEdit(`it is made from ${String(origin)}, which is filled in later`);
  appendDocument(checkout, origin.file, object);
}

function remove(checkout: Checkout, [place, other]: Place[]): void {
  if (!place) return;
  if (other || TERRAFORM.test(place.file)) throw new CannotEdit(`${String(place)} is not one plain manifest`);
  const text = fileText(checkout, place.file);
  const kept = readYaml(text.read()).filter((document) => document.text !== place.tree.source());
  text.write(kept.map(({ separator, text: body }) => separator + body).join(''));
}
