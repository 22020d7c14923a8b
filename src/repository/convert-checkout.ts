import { posix } from 'node:path';
import { Refusal } from '../api/problem.ts';
import { MOVED_FIELDS } from '../karpenter/conversion/index.ts';
import { sameJson, type JsonObject } from '../lib/json.ts';
import { Checkout } from './checkout.ts';
import {
  keepFromDestroy,
  replaceObject,
  terraformObjects,
  type ConvertedObject,
  type TerraformObject,
} from './hcl/objects.ts';
import { unmask } from './masks.ts';
import { convertFiles, findOldObjects } from './objects/index.ts';
import type { ConvertedFiles, FilesOptions, TextFile } from './objects/index.ts';
import { editsByHand } from './objects/old-objects.ts';

export const TERRAFORM = /\.(tf|tofu)$/;

export interface CheckoutConversion extends ConvertedFiles {
  /** What a person must do so that Terraform destroys no pool. */
  remaining: string[];
}

/** Converts the pools and classes in some files of a checkout, in its memory. Throws as `convertFiles` does. */
export async function convertInCheckout(
  checkout: Checkout,
  names: readonly string[],
  options: FilesOptions,
): Promise<CheckoutConversion> {
  const textOf = (name: string): TextFile => ({ name, text: checkout.read(name) });
  const files = names.map(textOf);
  const terraform = files.filter(({ name, text }) => TERRAFORM.test(name) && /karpenter\.(sh|k8s\.aws)\/v/.test(text));
  const found = await terraformObjects(
    checkout,
    terraform.map(({ name }) => name),
  );
  const outside = found.map(({ place }) => ({ object: place.map, file: place.file, line: place.line }));
  const read =
    options.read ?? ((name: string) => (checkout.find('.', name) === name ? checkout.read(name) : undefined));
  const result = convertFiles(files, { ...options, read, outside });
  const converted = writeBack(checkout, found, result.outside);
  for (const [name, text] of result.texts) if (checkout.find('.', name) === name) checkout.write(name, text);
  const inFiles = result.converted.map(({ file, before, after }) => ({ id: file, before, after }));
  const remaining = await keepFromDestroy(checkout, [...converted, ...inFiles]);
  const inTerraform = [...new Set(outside.map(({ file }) => file))].map(textOf).flatMap((file) => {
    const reason = result.unconverted.find((one) => one.file === file.name)?.reason;
    return findOldObjects(file.text, options.to).length > 0 ? [editsByHand(file, reason, options.to)] : [];
  });
  const unconverted = [
    ...result.unconverted.filter(({ file }) => !outside.some((one) => one.file === file)),
    ...inTerraform,
  ];
  return { ...result, unconverted, remaining, warnings: result.warnings.map(unmask) };
}

/** All are written or none, since a pool's kubelet settings are only safe once its class has them. */
function writeBack(checkout: Checkout, found: TerraformObject[], results: JsonObject[][]): ConvertedObject[] {
  return found.flatMap((one, index) => {
    const [before, objects = []] = [one.place.map, results[index]];
    const [after] = objects;
    if (!after || sameJson(objects, [before])) return [];
    const place = String(one.place);
    const reason = checkout.attempt(() => replaceObject(one, objects, MOVED_FIELDS));
    if (reason !== undefined)
      throw new Refusal(
        `${place}: this ${String(before.kind)} cannot be converted, because ${reason}. Convert it by hand.`,
      );
    return [{ id: one.expression.place.id, before, after }];
  });
}

/** `convertFiles` with Terraform. `others` are the rest of the Terraform files, which may apply or refer to a pool. */
export async function convertWithTerraform(
  files: readonly TextFile[],
  others: readonly TextFile[],
  options: FilesOptions,
): Promise<ConvertedFiles> {
  const all = [...files, ...others];
  if (!all.some(({ name }) => TERRAFORM.test(name))) return convertFiles(files, options);
  const byPath = new Map(all.map((file) => [posix.normalize(file.name), file]));
  const paths = [...byPath.keys()];
  const checkout = new Checkout({
    paths,
    mentioning: paths,
    unread: [],
    resolve: (path) => path,
    read: (path) => (byPath.has(path) ? Buffer.from(byPath.get(path)?.text ?? '') : undefined),
  });
  const named = new Set([...(options.named ?? [])].map((name) => posix.normalize(name)));
  const result = await convertInCheckout(
    checkout,
    files.map(({ name }) => posix.normalize(name)),
    { ...options, named },
  );
  const given = (path: string): string => byPath.get(path)?.name ?? path;
  const changed = checkout.changes().map(({ path, after }): [string, string] => [path, after.toString()]);
  return {
    ...result,
    texts: new Map([...new Map([...result.texts, ...changed])].map(([path, text]) => [given(path), text])),
    warnings: [...result.warnings, ...result.remaining],
    unconverted: result.unconverted.map((one) => ({ ...one, file: given(one.file) })),
    manifests: { ...result.manifests, files: result.manifests.files.map(given) },
  };
}
