// What a change says beyond versions and values: edits to the Application or HelmRelease that deploys a chart.
import { posix } from 'node:path';
import { CONTROLLER_CHART } from '../../karpenter/names.ts';
import { editsBetween, withIgnoreEdit, type IgnoreEdit, type ObjectPatch } from '../../karpenter/owners/edits.ts';
import { isObject, sameJson } from '../../lib/json.ts';
import type { YamlPath } from '../../lib/yaml/index.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import type { Release } from '../layout.ts';
import { describeSource, sourcesOf, unfilled } from '../layouts/argocd.ts';
import { skipCrds as skipCrdsInFlux } from '../layouts/flux.ts';
import { argoSourcesOf, fluxReleasesOf } from '../layouts/wrapper-chart.ts';
import { Place } from '../place.ts';
import { nameOfObject } from '../related-files.ts';
import { holdsReference } from './values.ts';

/** An Application, the template of an ApplicationSet, or a HelmRelease. */
export interface Deployer {
  kind: 'Application' | 'HelmRelease';
  object: Place;
  /** In an Application, the sources that bring the controller's chart. */
  sources: Place[];
}

/** Versions and values are edited where the checkout keeps them, and the rules to ignore are merged with its own. */
const EDITED_ELSEWHERE = /^spec\/(sources?|chart|chartRef|values|ignoreDifferences|driftDetection\/ignore)(\/|$)/;

export function deployersOf(checkout: Checkout, { layout, declared }: Release): Deployer[] {
  if (layout === 'flux') return [{ kind: 'HelmRelease', object: declared, sources: [] }];
  if (layout === 'wrapper-chart') {
    const folder = posix.dirname(declared.file);
    return [
      ...argoSourcesOf(checkout, folder).map((source): Deployer => {
        const object = new Place(source.tree, source.path.slice(0, source.path.lastIndexOf('spec')));
        return { kind: 'Application', object, sources: [source] };
      }),
      ...fluxReleasesOf(checkout, folder).map((object): Deployer => ({ kind: 'HelmRelease', object, sources: [] })),
    ];
  }
  if (layout !== 'argocd' && layout !== 'applicationset') return [];
  const object = layout === 'argocd' ? declared : declared.at('spec', 'template');
  const spec = object.at('spec');
  const sources = sourcesOf(spec).filter((one) => describeSource(spec, one, unfilled)?.chart === CONTROLLER_CHART);
  return [{ kind: 'Application', object, sources }];
}

/** The chart's crds/ folder names the wrong conversion Service, and the CRDs have changes of their own. */
export function skipCrds({ kind, object, sources }: Deployer): void {
  if (kind === 'HelmRelease') skipCrdsInFlux(object.at('spec'));
  else if (sources.length === 0) throw new CannotEdit('other charts share the template');
  for (const source of sources) source.at('helm', 'skipCrds').set(true);
}

export function changeIgnored({ kind, object }: Deployer, { add, remove }: IgnoreEdit): void {
  const drift = object.at('spec', 'driftDetection');
  const list = kind === 'Application' ? object.at('spec', 'ignoreDifferences') : drift.at('ignore');
  const corrects = kind === 'Application' || (drift.at('mode').text ?? 'disabled') !== 'disabled';
  const present = list.items.map(({ map }) => map);
  const wanted = withIgnoreEdit(present, { add: corrects ? add : [], remove }) ?? [];
  if (!sameJson(wanted, present)) list.set(wanted.length > 0 ? wanted : undefined);
}

/** The patches are against the live objects, which an ApplicationSet names by a template. */
export function applyPatches({ kind, object }: Deployer, patches: readonly ObjectPatch[]): void {
  const name = nameOfObject(object);
  const edits = patches
    .filter((patch) => patch.kind === kind && (patch.name === name || holdsReference(name)))
    .flatMap(({ operations }) => operations)
    .flatMap(({ path: pointer, value }) => {
      const path = pointer.split('/').slice(1).map(unescaped);
      return isObject(value) ? editsBetween({}, value, path) : [{ path, value }];
    })
    .filter(({ path }) => !EDITED_ELSEWHERE.test(path.join('/')));
  for (const { path, value } of edits) {
    const place = object.at(...withIndexes(path));
    if (holdsReference(place.value)) throw new CannotEdit(`${path.join('.')} is computed`);
    place.set(value);
  }
}

function unescaped(step: string): string {
  return step.replaceAll('~1', '/').replaceAll('~0', '~');
}

function withIndexes(path: string[]): YamlPath {
  return path.map((step) => (/^\d+$/.test(step) ? Number(step) : step));
}
