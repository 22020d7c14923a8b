/**
 * Makes a template readable as YAML. An expression becomes `${__HEX}`, and a line that holds only expressions becomes
 * the comment `#__HEX`. The digits are its own text, so a mask can move between files and still be undone.
 */
export type Syntax = 'go' | 'terraform';

const MAX_ACTION_LENGTH = 2000;
const SIMPLE = /^\$\{[\w.-]+\}$/;
const MASKED_LINE = /^ *#__([0-9a-f]+)$/gm;
const MASK = /\$\{__([0-9a-f]+)\}/g;

const hex = (text: string): string => Buffer.from(text).toString('hex');
const fromHex = (_: string, digits: string): string => Buffer.from(digits, 'hex').toString();

/** The value that stands for a Terraform expression. */
export function referenceTo(expression: string): string {
  return masked(`\${${expression}}`);
}

function masked(source: string): string {
  return SIMPLE.test(source) ? source : `\${__${hex(source)}}`;
}

/** Whether a value is filled in later, in whole or in part. */
export function hasReference(value: unknown): value is string {
  return typeof value === 'string' && /\$\{/.test(value);
}

export function maskExpressions(text: string, syntax: Syntax): string {
  if (syntax === 'go')
    return text
      .split(/(?<=\}\})/)
      .map(withActionMasked)
      .join('');
  let [result, cursor] = ['', 0];
  for (const { index, 0: opening } of text.matchAll(/\$\$\{|%%\{|[$%]\{/g)) {
    if (index < cursor || opening.length === 3) continue;
    const end = closingBrace(text, index + 2);
    result += text.slice(cursor, index) + masked(text.slice(index, end));
    cursor = end;
  }
  return result + text.slice(cursor);
}

/** For a text in which only the last two characters may close an action. */
function withActionMasked(text: string): string {
  const start = text.endsWith('}}') ? text.indexOf('{{', text.length - MAX_ACTION_LENGTH) : -1;
  return start < 0 ? text : text.slice(0, start) + masked(text.slice(start));
}

function closingBrace(text: string, from: number): number {
  let [at, depth] = [from, 1];
  for (; at < text.length && depth > 0; at += 1) depth += text[at] === '{' ? 1 : text[at] === '}' ? -1 : 0;
  return at;
}

export function mask(text: string, syntax: Syntax): string {
  const inline = maskExpressions(text, syntax);
  const standsAlone = syntax === 'go' ? /^\s*(\$\{__\w+\}\s*)+$/ : /^\s*(\$\{[\w.-]+\}\s*)+$/;
  // With the indentation of the line after it, a comment does not end a block of text.
  let indent = '';
  const lines = inline.split('\n').reverse();
  const result = lines.map((line) => {
    if (standsAlone.test(line)) return `${indent}#__${hex(unmask(line))}`;
    if (line.trim()) indent = /^ */.exec(line)?.[0] ?? '';
    return line;
  });
  return result.reverse().join('\n');
}

export function unmask(text: string): string {
  return text.replace(MASKED_LINE, fromHex).replace(MASK, fromHex);
}

const OPENS = /(?:\{\{-?|%\{~?)\s*(?:if|range|with|for|define|block)\b/g;
const CLOSES = /(?:\{\{-?|%\{~?)\s*end(?:if|for)?\b/g;
const PRINTS_NOTHING = /^\s*(?:\{\{-?|%\{~?)\s*(?:if|range|with|for|else|end|\/\*|\$\w+\s*:?=)/;

/**
 * The parts of a masked text that no edit may touch: conditions and loops, with all inside them. A line that prints
 * unknown keys may clash with any key, so it gives the whole text.
 */
export function templatedParts(text: string): string[] {
  const parts: string[] = [];
  let depth = 0;
  for (const line of text.split('\n')) {
    const source = unmask(line);
    if (/^ *#__/.test(line) && !PRINTS_NOTHING.test(source)) return [text];
    depth += source.match(OPENS)?.length ?? 0;
    if (depth > 0) parts.push(source);
    depth -= source.match(CLOSES)?.length ?? 0;
  }
  return parts;
}
