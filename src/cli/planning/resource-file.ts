import { Problem } from '../../api/problem.ts';
import { API_VERSION, KIND } from '../../api/resource.ts';
import { isObject, valueAt, type JsonObject } from '../../lib/json.ts';
import type { YamlPath } from '../../lib/yaml/index.ts';
import { locate, type InputDocument } from '../../repository/objects/documents.ts';
import { readDocuments } from '../input.ts';
import { faultsOf, withoutEmptyFields } from './spec-faults.ts';

export interface ResourceFile {
  name: string | undefined;
  /** As written, with no defaults. */
  spec: JsonObject;
}

interface Found {
  document: InputDocument;
  path: YamlPath;
  object: unknown;
}

const TOP_FIELDS = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];
const FAULTS_SHOWN = 20;

/** Reads the one KarpenterUpgrade among a file's objects. `target` stands in for its targetVersion. */
export async function readResourceFile(path: string, target: string | undefined): Promise<ResourceFile> {
  const documents = await readDocuments(path);
  const [found, second] = documents.flatMap(objectsIn).filter(({ object }) => valueAt(object, ['kind']) === KIND);
  if (!found)
    throw invalid(documents[0]?.file ?? path, `it holds no ${KIND}`, `Give a file with \`kind: ${KIND}\`, or use --to`);
  if (second) throw invalid(placeOf(second), `a second ${KIND} starts here`, 'Give each its own file');

  const spec = { ...specOf(found), ...(target !== undefined && { targetVersion: target }) };
  const faults = faultsOf(spec).map(({ path, cause, remedy }) => {
    const field = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
    return invalid(placeOf(found, 'spec', ...path), `spec${field} ${cause}`, remedy).message;
  });
  if (faults.length > 0) throw new Error(faults.slice(0, FAULTS_SHOWN).join('\n'));
  const name = valueAt(found.object, ['metadata', 'name']);
  return { name: typeof name === 'string' ? name : undefined, spec };
}

/** `kubectl get -o yaml` wraps its objects in a List. */
function objectsIn(document: InputDocument): Found[] {
  const items = valueAt(document.value, ['items']);
  return Array.isArray(items)
    ? items.map((object: unknown, index) => ({ document, path: ['items', index], object }))
    : [{ document, path: [], object: document.value }];
}

function specOf(found: Found): JsonObject {
  const { object } = found;
  if (valueAt(object, ['apiVersion']) !== API_VERSION) {
    throw invalid(placeOf(found, 'apiVersion'), 'apiVersion is missing or unknown', `Set it to ${API_VERSION}`);
  }
  const stray = Object.keys(object ?? {}).find((key) => !TOP_FIELDS.includes(key));
  if (stray !== undefined) {
    throw invalid(placeOf(found, stray), `${stray} is not a known field`, 'Indent it under spec, or remove it');
  }
  const spec = valueAt(object, ['spec']) ?? {};
  if (!isObject(spec)) throw invalid(placeOf(found, 'spec'), 'spec must be a map', 'Put targetVersion under it');
  return withoutEmptyFields(spec);
}

function placeOf({ document, path }: Found, ...field: YamlPath): string {
  return locate(document, [...path, ...field]);
}

function invalid(object: string, cause: string, remedy: string): Problem {
  return new Problem({ code: 'InputInvalid', object, cause, remedy });
}
