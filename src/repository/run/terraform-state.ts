// The blocks that move Terraform's state during an upgrade, and their removal after it.
import { posix } from 'node:path';
import type { ChartEdit } from '../../karpenter/owners/edits.ts';
import type { Checkout } from '../checkout.ts';
import { TERRAFORM } from '../convert-checkout.ts';
import { openHcl } from '../hcl/expression.ts';
import { FORGET_COMMENT, isChildModule } from '../hcl/objects.ts';
import { loadHclParser } from '../hcl/parse.ts';
import type { Release } from '../layout.ts';

const IMPORT_COMMENT = '# The upgrade has installed this release already.';

/** For a `helm_release` that was just added, and whose release exists. Returns what a person must do instead. */
export function importRelease(checkout: Checkout, { declared, title }: Release, { release }: ChartEdit): string[] {
  const id = `${release.namespace}/${release.name}`;
  const isRepeated = ['count', 'for_each'].some((key) => declared.at(key).value !== undefined);
  if (isRepeated || isChildModule(checkout, posix.dirname(declared.file))) {
    return [
      `${String(declared)}: The release of ${title} exists already. Import it in the root module before you apply, with the id ${id}.`,
    ];
  }
  const block = `${IMPORT_COMMENT}\nimport {\n  to = ${title}\n  id = ${JSON.stringify(id)}\n}\n`;
  openHcl(checkout, declared.file)?.appendBlock(block);
  return [];
}

/**
 * A `removed` block is not enough once the old API is gone. Even to forget a resource, Terraform has the provider read its
 * state, and the provider asks the cluster for the schema of that apiVersion. Only the state command does without.
 */
export async function forgetByHand(checkout: Checkout, isOurs: (file: string) => boolean): Promise<string[]> {
  const paths = checkout.paths.filter(
    (path) => TERRAFORM.test(path) && checkout.read(path).includes(FORGET_COMMENT) && isOurs(path),
  );
  if (paths.length > 0) await loadHclParser();
  return [...Map.groupBy(paths, (path) => posix.dirname(path))].flatMap(([folder, files]) => {
    const addresses = files.flatMap((path) => forgottenIn(checkout, path));
    if (addresses.length === 0) return [];
    const name = folder === '.' ? "the checkout's top folder" : folder;
    const where = isChildModule(checkout, folder)
      ? `in each root module that calls ${name}, with the module's address before each resource`
      : `in ${name}`;
    return `The cluster no longer serves the API at which Terraform's state has the pools, so no plan works until they are out of it. Just before you apply, run this once ${where}. For OpenTofu, type tofu. It deletes nothing in the cluster: terraform state rm ${addresses.join(' ')}`;
  });
}

/** A `removed` block of the team's own may be meant to destroy, which taking its resource out of the state would prevent. */
function forgottenIn(checkout: Checkout, path: string): string[] {
  const text = checkout.read(path);
  return (openHcl(checkout, path)?.blocks(/^removed$/) ?? [])
    .filter(({ node }) => text.slice(0, node.start).trimEnd().endsWith(FORGET_COMMENT))
    .map((block) => block.at('from')?.source ?? '')
    .filter((address) => /^(kubernetes|kubectl)_manifest\.[\w-]+$/.test(address));
}

/** Only the blocks that `edit` wrote, which their comments mark. Returns whether there were any. */
export async function removeStateBlocks(checkout: Checkout, isOurs: (file: string) => boolean): Promise<boolean> {
  const isMarked = (text: string): boolean => text.includes(FORGET_COMMENT) || text.includes(IMPORT_COMMENT);
  const paths = checkout.paths.filter((path) => TERRAFORM.test(path) && isMarked(checkout.read(path)) && isOurs(path));
  if (paths.length > 0) await loadHclParser();
  for (const file of paths.flatMap((path) => openHcl(checkout, path) ?? [])) {
    const text = file.read();
    const nodes = file.blocks(/^(removed|import)$/).map(({ node }) => node);
    let [kept, cursor] = ['', 0];
    for (const { start, end } of nodes.toSorted((a, b) => a.start - b.start)) {
      const before = text.slice(cursor, start).trimEnd();
      const comment = [FORGET_COMMENT, IMPORT_COMMENT].find((one) => before.endsWith(one));
      // The import of a pool follows the block that forgets it.
      const isItsImport = cursor > 0 && before === '' && /^import[^]*karpenter\./.test(text.slice(start, end));
      if (comment === undefined && !isItsImport) continue;
      kept += before.slice(0, before.length - (comment ?? '').length).trimEnd();
      cursor = end;
    }
    file.write(kept + text.slice(cursor));
  }
  return paths.length > 0;
}
