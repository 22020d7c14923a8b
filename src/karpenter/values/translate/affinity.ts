import { isObject, valueAt } from '../../../lib/json.ts';
import { POOL_LABEL, PROVISIONER_LABEL } from '../../names.ts';
import { asList, sameInEffect } from '../tree.ts';
import type { Translation } from './translation.ts';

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
  const entries = Object.entries(node).map(([key, value]) => [
    key,
    key === 'matchExpressions' && Array.isArray(value) ? edit(asList(value)) : mapExpressions(value, edit),
  ]);
  return Object.fromEntries(entries);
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
