import { editsBetween } from '../karpenter/owners/edits.ts';
import { keyOf, textOf, type Values } from '../karpenter/values/tree.ts';
import { isObject, sameJson, valueAt, type JsonObject } from '../lib/json.ts';
import { withValue, type Move, type YamlPath } from '../lib/yaml/index.ts';
import { CannotEdit, type Checkout } from './checkout.ts';
import { templatedParts, type Syntax } from './masks.ts';
import { fileText, readableDocuments, type Place, type Text } from './place.ts';

/** One place that holds some of a release's values. */
export interface ValueSource {
  id: string;
  file: string;
  line: number;
  /** `absent` is where values would go if there were any. */
  form: 'map' | 'set' | 'absent' | 'unreadable';
  /** What an unreadable one is, as a noun. */
  description?: string;
  /** Only some of the clusters that share the pin use it. */
  isOverlay?: boolean;
  read(): Values;
  /** Throws CannotEdit. */
  write(values: Values, moves: readonly Move[]): void;
}

export const FILE_NOT_READ = 'a values file that is too large or not in this checkout, or whose name is computed';

export function unreadableValues(place: Place, description: string): ValueSource {
  return {
    id: `${place.id} ${description}`,
    file: place.file,
    line: place.line,
    form: 'unreadable',
    description,
    read: () => ({}),
    write() {
      throw new CannotEdit(`${description} cannot be read`);
    },
  };
}

export function valuesAt(place: Place): ValueSource {
  const { value, tree } = place;
  if (value !== undefined && value !== null && !isObject(value)) return unreadableValues(place, 'a computed value');
  if (valueAt(tree.read(), ['sops', 'mac'])) return unreadableValues(place, 'an encrypted file');
  return {
    id: place.id,
    file: place.file,
    line: place.line,
    form: value === undefined ? 'absent' : 'map',
    read: () => place.map,
    write(values, moves) {
      const templated = templatedParts(tree.source());
      place.set(values, moves);
      if (!sameJson(templated, templatedParts(tree.source()))) {
        throw new CannotEdit('a template decides what is written there');
      }
    },
  };
}

/** `from` is what names the text. */
export function valuesInText(checkout: Checkout, text: Text, from: Place, path: YamlPath = []): ValueSource {
  const [document, second] = readableDocuments(checkout, text);
  if (document && !second) return valuesAt(document.at(...path));
  return unreadableValues(from, `text in ${text.file} that is not one YAML document`);
}

export function valuesInFile(checkout: Checkout, folder: string, name: Place, syntax?: Syntax): ValueSource {
  const file = checkout.find(folder, name.text ?? '');
  if (file) return valuesInText(checkout, fileText(checkout, file, syntax), name);
  return unreadableValues(name, FILE_NOT_READ);
}

export function asOverlay(source: ValueSource): ValueSource {
  return { ...source, isOverlay: true };
}

/** A list of names and values in the form of `helm --set`. Only the names below `above` count. */
export function valuesInSetList(list: Place, nameField = 'name', above: YamlPath = []): ValueSource[] {
  if (list.value === undefined || list.value === null) return [];
  if (!Array.isArray(list.value)) return [unreadableValues(list, 'a computed list of values')];
  const prefix = above.length > 0 ? `${setNameOf(above)}.` : '';
  const nameOf = (item: Place): string => item.at(nameField).text ?? '';
  const named = (): Place[] =>
    list.items.filter((item) => /^[^$]+$/.test(nameOf(item)) && nameOf(item).startsWith(prefix));
  const computed = list.items.filter((item) => typeof item.value === 'string' || nameOf(item).includes('$'));
  const pathOf = (item: Place): YamlPath => parseSetName(nameOf(item).slice(prefix.length));
  const read = (): Values =>
    named().reduce((all, item) => withValue(all, pathOf(item), setValueOf(item)) as Values, {});
  if (named().length === 0) return computed.map((item) => unreadableValues(item, 'a computed value'));
  const source: ValueSource = {
    id: list.id,
    file: list.file,
    line: list.line,
    form: 'set',
    read,
    write(values, moves) {
      for (const { from, to } of moves) {
        for (const item of named().filter((one) => sameJson(pathOf(one), from)))
          item.at(nameField).set(prefix + setNameOf(to));
      }
      for (const [path, value] of editsBetween(read(), values).flatMap((edit) => leavesOf(edit.value, edit.path))) {
        const item = named().findLast((one) => sameJson(pathOf(one), path));
        if (!item || !sameJson(setValueOf(item), value))
          writeSetItem(list, item, [nameField, prefix + setNameOf(path)], value);
      }
      for (const item of named().toReversed()) if (valueAt(values, pathOf(item)) === undefined) item.set(undefined);
    },
  };
  return [source, ...computed.map((item) => unreadableValues(item, 'a computed value'))];
}

function writeSetItem(list: Place, item: Place | undefined, [field, name]: [string, string], value: unknown): void {
  const text = value === null ? 'null' : textOf(value)?.replaceAll(',', '\\,');
  if (field !== 'name' || text === undefined || (item && item.at('value').value === undefined)) {
    throw new CannotEdit('the value is not written in that list');
  }
  if (item) item.at('value').set(text);
  else list.append({ name, value: text });
}

function setValueOf(item: Place): unknown {
  const entry: JsonObject = item.map;
  const { value = entry.values ?? '${elsewhere}' } = entry;
  if (entry.type === 'string' || entry.forceString === true) return textOf(value) ?? value;
  return typeof value === 'string' ? parseSetValue(value) : value;
}

function parseSetValue(value: string): unknown {
  if (/^(true|false|null|0|-?[1-9]\d{0,14})$/i.test(value)) return JSON.parse(value.toLowerCase());
  return /^\{(.*)\}$/.exec(value)?.[1]?.split(',') ?? value.replaceAll('\\,', ',');
}

/** Helm itself stops at an index of 65536. */
function parseSetName(name: string): YamlPath {
  const steps = name.match(/\[\d{1,5}\]|(?:\\.|[^.[\\])+/g) ?? [];
  return steps.map((step) => (step.startsWith('[') ? Number(step.slice(1, -1)) : step.replace(/\\(.)/g, '$1')));
}

function setNameOf(path: YamlPath): string {
  return path
    .map((step, index) => (typeof step === 'number' ? `[${step}]` : `${index ? '.' : ''}${keyOf([step])}`))
    .join('');
}

function leavesOf(value: unknown, path: YamlPath): [YamlPath, unknown][] {
  if (value === undefined) return [];
  const children = Array.isArray(value) ? [...value.entries()] : isObject(value) ? Object.entries(value) : [];
  return children.length === 0
    ? [[path, value]]
    : children.flatMap(([step, child]) => leavesOf(child, [...path, step]));
}
