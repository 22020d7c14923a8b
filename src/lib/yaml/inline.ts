import { sameJson } from '../json.ts';
import { continues, type Matcher, type Member } from './members.ts';
import { doubleQuoted, plainValue, scalarText } from './scalars.ts';
import { sourceOf, VARIABLE, walk, type Entry, type YamlNode, type YamlPath } from './syntax.ts';

const ONE_VARIABLE = new RegExp(`^${VARIABLE.source}$`);

/** Writes keys, and values that need no lines of their own: scalars, aliases, and what is between brackets. */
export class InlineWriter {
  private readonly matcher: Matcher;
  private readonly isJson: boolean;
  /** Whether a `${VARIABLE}` is quoted decides what it turns into. */
  private readonly plainVariables = new Set<unknown>();

  constructor(root: YamlNode, matcher: Matcher) {
    this.matcher = matcher;
    this.isJson = root.style === 'flow' && /^[[{\s]*"/.test(sourceOf(root));
    walk(root, ({ node }) => {
      if (node.style === 'plain' && ONE_VARIABLE.test(String(node.value))) this.plainVariables.add(node.value);
    });
  }

  key(name: string | number, old: Entry | undefined, inBrackets: boolean): string {
    const key = old?.key;
    this.matcher.wrote(key, name);
    if (!key) return this.isJson ? doubleQuoted(String(name)) : scalarText(name, inBrackets);
    if (old.name === name && key.style !== 'alias') return sourceOf(key);
    return key.style === 'double' ? doubleQuoted(String(name)) : scalarText(name, inBrackets);
  }

  /** Without its anchor. */
  value(old: YamlNode | undefined, value: unknown, path: YamlPath, inBrackets: boolean): string {
    if (old?.style === 'flow' && continues(old, value)) return this.flow(old, value, path);
    if (old && this.canStay(old, value, inBrackets)) return sourceOf(old);
    if (typeof value === 'string') return this.text(old, value, inBrackets);
    if (typeof value !== 'object' || value === null) return scalarText(value, inBrackets);
    return bracketed(value, this.members(undefined, value, path, ', '));
  }

  private canStay(old: YamlNode, value: unknown, inBrackets: boolean): boolean {
    const source = sourceOf(old);
    if (old.style === 'flow' || old.style === 'double') return sameJson(old.value, value);
    if (old.style !== 'plain') return this.matcher.isAliasOf(old, value);
    return source !== '' && plainValue(source) === value && !(inBrackets && /[,[\]{}]/.test(source));
  }

  private text(old: YamlNode | undefined, value: string, inBrackets: boolean): string {
    const { style, value: before } = old ?? {};
    if (style === 'double' || this.isJson) return doubleQuoted(value);
    if (style === 'single' && /^[ -~]*$/.test(value)) return `'${value.replaceAll("'", "''")}'`;
    if (!ONE_VARIABLE.test(value)) return scalarText(value, inBrackets);
    return this.isPlainVariable(value, style === 'plain' ? before : undefined) ? value : doubleQuoted(value);
  }

  private isPlainVariable(value: string, replaced: unknown): boolean {
    return this.plainVariables.has(value) || typeof replaced === 'string';
  }

  private flow(old: YamlNode, value: unknown, path: YamlPath): string {
    const [first, last] = [old.entries?.[0], old.entries?.at(-1)] as [Entry, Entry];
    const opening = old.text.slice(old.start, first.start);
    const written = this.members(old, value, path, `,${/\r?\n[ \t]*$/.exec(opening)?.[0] ?? ' '}`);
    // In `[a: 1]`, the map has no braces of its own.
    return opening ? opening + written + old.text.slice(last.node.end, old.end) : bracketed(value, written);
  }

  private members(old: YamlNode | undefined, value: unknown, path: YamlPath, comma: string): string {
    let written = '';
    for (const member of this.matcher.members(old, value, path)) {
      const { place } = member;
      if (member.value === undefined) continue;
      const isLater = place && place !== old?.entries?.[0];
      if (written) written += isLater ? place.node.text.slice(place.previousEnd, place.start) : comma;
      written += place
        ? this.member(member, place)
        : this.head(member) + this.value(member.origin?.node, member.value, member.path, true);
    }
    return written;
  }

  private head({ name, place }: Member): string {
    return typeof name === 'string' ? `${this.key(name, place, true)}: ` : '';
  }

  private member(member: Member, { name, start, node }: Entry): string {
    const fresh = this.head(member) + (node.anchor ? `&${node.anchor} ` : '');
    const kept = name === member.name || typeof name === 'number' ? node.text.slice(start, node.start) : undefined;
    // A tag may not fit a new value.
    const head = node.entries && kept?.includes('!') === false ? kept : fresh;
    const written =
      kept !== undefined && isIntact(node, member.value)
        ? kept + sourceOf(node)
        : head + this.value(node, member.value, member.path, true);
    this.matcher.wrote(node, member.value);
    return written;
  }
}

function isIntact(node: YamlNode, value: unknown): boolean {
  return !node.entries && node.style !== 'alias' && node.value === value && node.start < node.end;
}

function bracketed(value: unknown, members: string): string {
  return Array.isArray(value) ? `[${members}]` : `{${members}}`;
}
