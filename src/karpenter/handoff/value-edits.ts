import { isMap, parseDocument } from 'yaml';
import { isObject, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { keysOfBoth, withPath } from '../values/tree.ts';
import { yamlOf } from '../yaml-text.ts';

/** Undefined removes the key. */
export interface ValueEdit {
  path: string[];
  value: unknown;
}

/** What turns one set of values into the other. Only these are written to Git: the rest may come from a Secret. */
export function editsBetween(before: JsonObject, after: JsonObject, above: string[] = []): ValueEdit[] {
  return keysOfBoth(before, after).flatMap((key) => {
    const [path, old, value] = [[...above, key], valueAt(before, [key]), valueAt(after, [key])];
    if (sameJson(old, value)) return [];
    if (old === null && value === undefined) return [{ path, value }];
    const [from, to] = [old ?? {}, value === undefined ? {} : value];
    return isObject(from) && isObject(to) ? editsBetween(from, to, path) : [{ path, value }];
  });
}

/** A map that an edit leaves empty goes too. */
export function withEdits(values: JsonObject, edits: readonly ValueEdit[]): JsonObject {
  return edits.reduce((edited, { path, value }) => withPath(edited, path, value), values);
}

/** YAML text that holds `wanted`, with the comments and order of `text` where its anchors allow. */
export function rewrittenValues(text: string, wanted: JsonObject): string {
  try {
    const document = parseDocument(text, { version: '1.1' });
    const present: unknown = document.toJS();
    for (const { path, value } of editsBetween(isObject(present) ? present : {}, wanted)) {
      if (value !== undefined) document.setIn(path, value);
      else document.deleteIn(path.slice(0, 1 + path.findIndex((_, end) => !valueAt(wanted, path.slice(0, end + 1)))));
    }
    if (isMap(document.contents) && sameJson(document.toJS(), wanted)) return document.toString({ lineWidth: 0 });
  } catch {
    // An edit cannot pass through an alias.
  }
  return yamlOf(wanted);
}
