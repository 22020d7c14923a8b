import { Refusal } from '../api/problem.ts';
import { isObject, type JsonObject } from '../lib/json.ts';
import { convertObjects, type ConvertOptions } from './conversion/index.ts';
import { metadataOf, withAnnotations } from './conversion/metadata.ts';
import { annotationOf, freeName, nameOf, textAt } from './conversion/names.ts';
import { NODE_CLASS, NODE_POOL, NODE_TEMPLATE, PROVISIONER } from './names.ts';

/** On the pools and classes that a run made from alpha objects. */
export const CONVERTED_MARK = 'karpenter-upgrade.dev/converted-from-alpha';

export type GlobalSettings = Pick<ConvertOptions, 'classSettings' | 'profileRoles'>;

export interface Successors {
  /** Those that do not exist yet. */
  objects: JsonObject[];
  warnings: string[];
}

const templateOf = (provisioner: JsonObject): string => textAt(provisioner, ['spec', 'providerRef', 'name']) ?? '';

/**
 * The pools and classes that must still be made from live alpha objects. One that has a namesake is left out, unread:
 * the user's own NodePool or class always stands. Throws a Refusal, with a line for each cause.
 */
export function missingSuccessors(live: JsonObject[], settings: GlobalSettings): Successors {
  const ofKind = (kind: string, objects: JsonObject[] = live): JsonObject[] =>
    objects.filter((object) => object.kind === kind);
  const [pools, classes] = [ofKind(NODE_POOL.kind).map(nameOf), ofKind(NODE_CLASS.kind).map(nameOf)];
  const alpha = withTemplatesApart(ofKind(PROVISIONER.kind), ofKind(NODE_TEMPLATE.kind), ofKind(NODE_CLASS.kind));
  const provisioners = ofKind(PROVISIONER.kind, alpha);
  const unconverted = provisioners.filter((provisioner) => !pools.includes(nameOf(provisioner)));
  const isNeeded = (name: string): boolean =>
    unconverted.map(templateOf).includes(name) || !provisioners.map(templateOf).includes(name);
  const templates = ofKind(NODE_TEMPLATE.kind, alpha).filter(
    (template) => !classes.includes(nameOf(template)) && isNeeded(nameOf(template)),
  );
  refuseDangling(unconverted, [...classes, ...templates.map(nameOf)]);

  const { objects, warnings } = convertObjects([...templates, ...unconverted], {
    ...settings,
    identityRemedy: 'Set instanceProfile on it, or the Helm value settings.aws.defaultInstanceProfile.',
    to: 'v1beta1',
  });
  const marked = (object: JsonObject): JsonObject => ({
    ...object,
    metadata: withAnnotations(metadataOf(object), { [CONVERTED_MARK]: 'true' }),
  });
  return { objects: objects.map(marked), warnings };
}

/** Gives each inline provider a template, whose name is the same however many successors exist already. */
function withTemplatesApart(provisioners: JsonObject[], templates: JsonObject[], classes: JsonObject[]): JsonObject[] {
  const usersClasses = classes.filter((nodeClass) => annotationOf(nodeClass, CONVERTED_MARK) === undefined);
  const taken = new Set([...[...templates, ...usersClasses].map(nameOf), ...provisioners.map(templateOf)]);
  const split = provisioners.flatMap((provisioner) => {
    const { provider, ...spec } = isObject(provisioner.spec) ? provisioner.spec : {};
    if (!isObject(provider) || spec.providerRef) return [provisioner];
    const name = freeName(nameOf(provisioner), taken);
    taken.add(name);
    return [
      { ...provisioner, spec: { ...spec, providerRef: { name } } },
      { apiVersion: `${NODE_TEMPLATE.group}/v1alpha1`, kind: NODE_TEMPLATE.kind, metadata: { name }, spec: provider },
    ];
  });
  return [...templates, ...split];
}

function refuseDangling(provisioners: JsonObject[], known: string[]): void {
  const lines = provisioners
    .filter((provisioner) => templateOf(provisioner) !== '' && !known.includes(templateOf(provisioner)))
    .map(
      (provisioner) =>
        `Provisioner ${nameOf(provisioner)}: its AWSNodeTemplate ${templateOf(provisioner)} does not exist. Create it.`,
    );
  if (lines.length > 0) throw new Refusal(lines.join('\n'));
}
