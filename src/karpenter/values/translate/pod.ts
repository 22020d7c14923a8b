import { isObject, mapValues, valueAt, type JsonObject } from '../../../lib/json.ts';
import { IMAGE_KEY, parseImage } from '../../image.ts';
import { POOL_LABEL, PROVISIONER_LABEL } from '../../names.ts';
import { chartVersionOf } from '../../releases.ts';
import { PUBLIC_REPOSITORY } from '../data/keys.ts';
import { OLD_SPELLINGS } from '../data/settings.ts';
import { assignmentsFor, ENV_KEY, isGenerated, isSetFromValues, nameOf, type Assignment } from '../env.ts';
import { asList, isBlank, sameInEffect, textOf } from '../tree.ts';
import type { Translation } from './translation.ts';

/** A tag or digest would keep the old controller running under the new chart. A private repository stays. */
export function translateImage(translation: Translation): void {
  const given = translation.get(IMAGE_KEY);
  const image: unknown = typeof given === 'string' ? parseImage(given) : given;
  if (!isObject(image)) return;
  const repository = textOf(image.repository) || PUBLIC_REPOSITORY;
  const { version } = translation.target;

  translation.set(IMAGE_KEY, unpinned(image, repository, translation));
  if (image.tag || image.digest) {
    translation.note('image', IMAGE_KEY, `loses its tag and digest, which would keep ${version} from running.`);
  }
  if (repository !== PUBLIC_REPOSITORY) {
    const digest = translation.get(`${IMAGE_KEY}.digest`) === undefined ? ', with its published digest' : '';
    translation.note('image', IMAGE_KEY, `names a repository of your own. It must hold the ${version} image${digest}.`);
  }
}

function unpinned(image: JsonObject, repository: string, { target }: Translation): unknown {
  const isPrivate = repository !== PUBLIC_REPOSITORY;
  if (target.has('imageIsOneString')) return isPrivate ? `${repository}:${chartVersionOf(target.version)}` : undefined;
  const { tag: _tag, digest, repository: _repository, ...others } = image;
  // A blank digest is how a mirror whose digests differ switches off the chart's own.
  const own = isPrivate && { repository, ...(digest !== undefined && isBlank(digest) && { digest: '' }) };
  const kept = { ...own, ...others };
  return isBlank(kept) ? undefined : kept;
}

/**
 * Turns each variable that the chart also sets into the chart's own key. Otherwise the pod would list it twice, which
 * a patch merges badly and a server-side apply refuses, and the copy would override whatever is translated.
 */
export function foldEnv(translation: Translation): void {
  const { source, target } = translation;
  const env = asList(translation.get(ENV_KEY));
  const folded = new Map<string, Assignment[]>();
  const staying = new Set<string>();
  const kept = env.filter((variable) => {
    const name = nameOf(variable);
    if (isSetFromValues(target, name) && !isSetFromValues(source, name)) {
      const advice = `Use the chart's own key if ${target.version} should act on it.`;
      const predicate = `sets ${name}, which ${source.version} ignores, so it is removed.`;
      translation.note('ignored', ENV_KEY, `${predicate} ${advice}`);
      return false;
    }
    // A copy that must stay comes after the chart's own, and would win over a later copy that became a key.
    const assignments = staying.has(name) ? undefined : assignmentsFor(source, variable);
    if (assignments) folded.set(name, assignments);
    else staying.add(name);
    return !assignments;
  });
  for (const [name, assignments] of folded) assign(translation, name, assignments);
  if (kept.length < env.length) translation.set(ENV_KEY, kept.length > 0 ? kept : undefined);
}

function assign(translation: Translation, name: string, assignments: Assignment[]): void {
  for (const [key, value] of assignments) {
    translation.set(key, value);
    const oldSpelling = OLD_SPELLINGS[key];
    if (oldSpelling) translation.remove(oldSpelling);
  }
  const keys = assignments.map(([key]) => key).join(', ');
  translation.note('rewritten', ENV_KEY, `sets ${name}, as the chart does. Its value is read as ${keys} instead.`);
}

export function noteEnvClashes(translation: Translation): void {
  const { target } = translation;
  for (const name of new Set(asList(translation.get(ENV_KEY)).map(nameOf))) {
    if (!isSetFromValues(target, name) && !isGenerated(target, name)) continue;
    const effect = 'Yours wins, but a variable that is listed twice fails a server-side apply.';
    translation.note('review', ENV_KEY, `sets ${name}, which chart ${target.version} can set too. ${effect}`);
  }
}

const NODE_AFFINITY = 'affinity.nodeAffinity';

/** A user's own node affinity replaces the chart's, so it must name the label that the target puts on its nodes. */
export function translateAffinity(translation: Translation): void {
  const { target } = translation;
  if (target.has('hasNodePools')) avoidAlso(translation, PROVISIONER_LABEL, POOL_LABEL);
  if (target.has('hasProvisioners')) avoidAlso(translation, POOL_LABEL, PROVISIONER_LABEL);
  else noteStaleSelectors(translation);
  if (translation.source.has('templatesAffinity') && JSON.stringify(translation.get('affinity') ?? '').includes('{{')) {
    translation.note('review', 'affinity', `holds a template, which ${target.version} does not expand. Write it out.`);
  }
}

function avoidAlso(translation: Translation, named: string, missing: string): void {
  const before = translation.get(NODE_AFFINITY);
  const after = mapExpressions(before, (expressions) => {
    if (expressions.some((expression) => valueAt(expression, ['key']) === missing)) return expressions;
    const avoiding = expressions.filter(isObject).filter((one) => one.key === named && avoids(one));
    return [...expressions, ...avoiding.map((expression) => ({ ...expression, key: missing }))];
  });
  if (sameInEffect(before, after)) return;
  translation.set(NODE_AFFINITY, after);
  const aim = "so that the controller stays off Karpenter's own nodes";
  translation.note('rewritten', NODE_AFFINITY, `names ${named}. The same rule for ${missing} is added, ${aim}.`);
}

function avoids(expression: unknown): boolean {
  const operator = valueAt(expression, ['operator']);
  return operator === 'DoesNotExist' || operator === 'NotIn';
}

/** Applies an edit to every `matchExpressions`, required or preferred. */
function mapExpressions(node: unknown, edit: (expressions: unknown[]) => unknown[]): unknown {
  if (Array.isArray(node)) return node.map((item) => mapExpressions(item, edit));
  if (!isObject(node)) return node;
  return mapValues(node, (value, key) =>
    key === 'matchExpressions' && Array.isArray(value) ? edit(value) : mapExpressions(value, edit),
  );
}

function noteStaleSelectors(translation: Translation): void {
  const predicate = `asks for nodes with ${PROVISIONER_LABEL}, which none has after 0.32. Select other nodes.`;
  if (valueAt(translation.get('nodeSelector'), [PROVISIONER_LABEL]))
    translation.note('review', 'nodeSelector', predicate);
  const expressions: unknown[] = [];
  mapExpressions(translation.get(NODE_AFFINITY), (found) => {
    for (const expression of found) expressions.push(expression);
    return found;
  });
  if (expressions.some((one) => valueAt(one, ['key']) === PROVISIONER_LABEL && !avoids(one))) {
    translation.note('review', NODE_AFFINITY, predicate);
  }
}
