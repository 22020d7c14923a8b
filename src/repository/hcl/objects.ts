/**
 * Pools and classes in Terraform files, as maps or as heredocs.
 *
 *   terraformObjects(checkout, files)       finds them, with `${references}` for what Terraform computes
 *   replaceObject(found, results, moves)    writes what one was converted to
 *   keepFromDestroy(checkout, converted)    adds `removed` and `import` blocks where an apiVersion has changed
 */
import { posix } from 'node:path';
import { isConvertible } from '../../karpenter/conversion/index.ts';
import { nameOf } from '../../karpenter/conversion/names.ts';
import type { JsonObject } from '../../lib/json.ts';
import { YamlError, type Move } from '../../lib/yaml/index.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { maskExpressions, referenceTo, templatedParts, unmask } from '../masks.ts';
import { documentsIn, type Place } from '../place.ts';
import { Expression, HclFile, openHcl } from './expression.ts';
import { loadHclParser } from './parse.ts';
import { Resolver, type Scoped } from './resolve.ts';
import { attributesOf } from './rewrite.ts';

export interface TerraformObject {
  expression: Expression;
  place: Place;
}

/** An object before and after. `id` is that of the expression that holds it, or the path of a file of its own. */
export interface ConvertedObject {
  id: string;
  before: JsonObject;
  after: JsonObject;
}

export const FORGET_COMMENT = '# The apiVersion has changed, and the object must not be destroyed.';

const MANIFEST = /^resource\.(kubernetes|kubectl)_manifest\./;

export async function terraformObjects(checkout: Checkout, files: readonly string[]): Promise<TerraformObject[]> {
  if (files.length > 0) await loadHclParser();
  return files.flatMap((path) => openHcl(checkout, path) ?? []).flatMap((file) => objectsIn(new Expression(file, [])));
}

function objectsIn(expression: Expression): TerraformObject[] {
  if (!/karpenter\.(sh|k8s\.aws)\/v/.test(expression.source) && expression.node.kind !== 'blocks') return [];
  if (expression.node.kind === 'object' && isConvertible(expression.place.map)) {
    return [{ expression, place: expression.place }];
  }
  const { text } = expression;
  if (!text)
    return [...expression.keys.flatMap((key) => expression.at(key) ?? []), ...expression.items].flatMap(objectsIn);
  try {
    const places = documentsIn(text).filter((place) => isConvertible(place.map));
    return places.map((place) => ({ expression, place }));
  } catch (error) {
    // Such as a shell script. The caller reports each old object that it was not given.
    if (error instanceof YamlError) return [];
    throw error;
  }
}

/** The first result takes the object's place. Each other gets a copy of its resource. Throws CannotEdit. */
export function replaceObject(found: TerraformObject, [first, ...others]: JsonObject[], moves: readonly Move[]): void {
  const { expression, place } = found;
  if (others.length > 0 && !MANIFEST.test(expression.block)) {
    throw new CannotEdit('it becomes several objects, and is not written inside a resource that can be copied');
  }
  const templated = templatedParts(place.tree.source());
  place.set(first, moves);
  if (templatedParts(place.tree.source()).join('\n') !== templated.join('\n')) {
    throw new CannotEdit('a template directive covers fields that must change');
  }
  for (const object of others) {
    let text = `${new Expression(expression.file, expression.address.slice(0, 2)).source}\n`;
    const copy = new HclFile(
      place.file,
      () => text,
      (changed) => (text = changed),
    );
    objectsIn(new Expression(copy, []))[0]?.place.set(object);
    const label = `${String(object.kind).toLowerCase()}_${unmask(nameOf(object)).replace(/\W+/g, '_')}`;
    const isTaken = expression.file.read().includes(`"${label}"`);
    expression.file.appendBlock(relabelled(text, isTaken ? `${label}_copy` : label));
  }
}

function relabelled(block: string, name: string): string {
  return block.replace(/^(resource\s+\S+\s+)"?[\w-]+"?/, `$1"${name}"`);
}

/**
 * Both providers plan a changed apiVersion as destroy and create, and a deleted pool takes its nodes with it. So the
 * resource is forgotten, and imported under a new name. Returns what a person must still do.
 */
export async function keepFromDestroy(checkout: Checkout, converted: readonly ConvertedObject[]): Promise<string[]> {
  const moved = converted.filter(({ before, after }) => before.apiVersion !== after.apiVersion);
  const files = checkout.paths.filter(
    (path) => moved.length > 0 && /\.(tf|tofu)$/.test(path) && /_manifest"?\s/.test(checkout.read(path)),
  );
  if (files.length > 0) await loadHclParser();
  const resolver = new Resolver(checkout);
  // All are traced before any is renamed, since an id holds the name of its resource.
  const resources = files
    .flatMap((path) => openHcl(checkout, path)?.blocks(MANIFEST) ?? [])
    .map((resource) => {
      const body = resource.at('manifest') ?? resource.at('yaml_body');
      const ids = body
        ? sourcesOf(checkout, resolver, { expression: body, folder: posix.dirname(resource.file.path) })
        : [];
      return { resource, ids, objects: moved.filter(({ id }) => ids.includes(id)) };
    });
  const untraced = moved.filter(({ id }) => !resources.some(({ ids }) => ids.includes(id)));
  return resources.flatMap(({ resource, ids, objects: [object, second] }) => {
    if (object && !second && ids.length === 1) return reimport(checkout, resource, object.after);
    const mayBeOne = ids.includes(undefined) && untraced.some(({ id }) => mayApply(resource, id));
    return object || mayBeOne ? [preventDestroy(resource)] : [];
  });
}

/** For a resource whose body is computed, by where the object is and what the resource is called. */
function mayApply({ file, source }: Expression, id: string): boolean {
  const isAboutPools = /karpenter|node_?(pool|class)|provisioner/i.test(posix.basename(file.path) + source);
  const namesFolder = file.read().includes(`/${posix.basename(posix.dirname(id))}`);
  const isBelow = id.startsWith(file.path.replace(/[^/]*$/, ''));
  return isBelow ? isAboutPools || namesFolder : namesFolder && file.read().includes('../');
}

/** The ids of the expressions and files that a body comes from. Undefined stands for one that is computed. */
function sourcesOf(checkout: Checkout, resolver: Resolver, body: Scoped, depth = 0): (string | undefined)[] {
  return resolver.origins(body).flatMap((origin) => {
    if (!origin?.computed) return origin?.expression.place.id ?? [];
    const { expression, folder } = origin;
    const [first] = expression.items;
    if (first && depth < 10 && /^(yaml|json)(en|de)code$/.test(expression.callee ?? '')) {
      return sourcesOf(checkout, resolver, { expression: first, folder }, depth + 1);
    }
    return [resolver.fileReadBy(origin)];
  });
}

function reimport(checkout: Checkout, resource: Expression, object: JsonObject): string[] {
  const [, type = '', name = ''] = resource.block.split('.');
  const [folder, place] = [posix.dirname(resource.file.path), String(resource.place)];
  const fresh = `${name.replace(/_v1beta1$/, '')}_${posix.basename(String(object.apiVersion))}`;
  const imported = importOf(resource, `${type}.${fresh}`, object);
  if (!imported || resource.file.blocks(MANIFEST).some(({ block }) => block === `resource.${type}.${fresh}`))
    return [preventDestroy(resource)];
  // A provider may still plan to replace what it has imported, as with force_new or a CRD with no schema.
  setPreventDestroy(resource);
  const { file, node, source } = resource;
  const isChild = isChildModule(checkout, folder);
  const removed = `removed {\n  from = ${type}.${name}\n\n  lifecycle {\n    destroy = false\n  }\n}`;
  const blocks = [relabelled(source, fresh), `${FORGET_COMMENT}\n${removed}`, ...(isChild ? [] : [imported])];
  const renamed = (text: string): string =>
    text.replace(new RegExp(`(?<![\\w.-]|from\\s{0,9}=\\s{0,9})${type}\\.${name}(?![\\w-])`, 'g'), `${type}.${fresh}`);
  file.write(file.read().slice(0, node.start) + blocks.join('\n\n') + file.read().slice(node.end));
  for (const path of checkout.filesIn(folder).filter((one) => /\.(tf|tofu)$/.test(one))) {
    if (renamed(checkout.read(path)) !== checkout.read(path)) checkout.write(path, renamed(checkout.read(path)));
  }
  const inRoot = `${place}: Terraform takes import blocks only in a root module. Add this to each that calls this module, with the module's address before the resource's, and its variables filled in:\n${imported}`;
  return isChild ? [inRoot] : [];
}

/** Imports and state commands belong to a root module. */
export function isChildModule(checkout: Checkout, folder: string): boolean {
  return new Resolver(checkout).callersOf(folder).some(({ expression }) => expression.block.startsWith('module.'));
}

/** Undefined where the object's name is a variable of a template file, which the resource cannot see. */
function importOf(resource: Expression, address: string, object: JsonObject): string | undefined {
  const name = unmask(nameOf(object)).replaceAll('count.index', 'each.value');
  if (/\$\{\s*[\w-]+\s*\}/.test(name)) return undefined;
  const [apiVersion, kind] = [String(object.apiVersion), String(object.kind)];
  const id = address.startsWith('kubectl')
    ? [apiVersion, kind, name].join('//')
    : `apiVersion=${apiVersion},kind=${kind},name=${name}`;
  const count = resource.at('count')?.source;
  const each = count
    ? referenceTo(`{ for index in range(${count}) : index => index }`)
    : resource.place.at('for_each').value;
  const to = referenceTo(count ? `${address}[each.value]` : each ? `${address}[each.key]` : address);
  return `import {\n${attributesOf({ for_each: each, to, id: maskExpressions(id, 'terraform') }, '  ')}}`;
}

function setPreventDestroy(resource: Expression): void {
  const { file, node } = resource;
  const lifecycle = resource.at('lifecycle', 0);
  if (lifecycle) lifecycle.place.at('prevent_destroy').set(true);
  else
    file.write(
      `${file.read().slice(0, node.end - 1)}\n  lifecycle {\n    prevent_destroy = true\n  }\n${file.read().slice(node.end - 1)}`,
    );
}

function preventDestroy(resource: Expression): string {
  setPreventDestroy(resource);
  return (
    `${String(resource.place)}: ${resource.block.replace(/^resource\./, '')} may apply a pool or a class whose apiVersion has changed. Terraform would destroy that object, and its nodes with it, ` +
    'so prevent_destroy was set. If the plan now fails, take each such instance out with `terraform state rm`, and import it again under its new apiVersion.'
  );
}
