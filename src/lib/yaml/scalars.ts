import { defineScalarTag, dump, DUMP_SCHEMA, NOT_RESOLVED } from 'js-yaml';

const NULL = /^(?:~|null|Null|NULL)?$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const NUMBER = /^[-+]?(?:0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i;

/** An unquoted scalar as kubectl and Helm read it: YAML 1.1 booleans and octal numbers, but no dates or base 60. */
export function plainValue(text: string): unknown {
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  const number = /^(?:[-+\d]|\.\d)/.test(text) ? text.replaceAll('_', '') : text;
  if (!NUMBER.test(number)) return text;
  const digits = number.replace(/^[-+]/, '');
  const magnitude = /^0[0-7]+$/.test(digits) ? parseInt(digits, 8) : Number(digits);
  // A short commit hash such as 12e4567 overflows, and stays a string.
  if (!Number.isFinite(magnitude)) return text;
  return text.startsWith('-') && magnitude !== 0 ? -magnitude : magnitude;
}

// Strings are quoted if YAML 1.1, YAML 1.2 or Helm would take them for something else.
const schema = DUMP_SCHEMA.withTags(
  defineScalarTag('!helm', {
    implicit: true,
    resolve: (text) => (plainValue(text) === text ? NOT_RESOLVED : text),
    identify: () => false,
  }),
);
const STYLE = { schema, lineWidth: -1, noRefs: true, quoteStyle: 'double' } as const;

/** One document for each value. */
export function toYaml(...values: unknown[]): string {
  return values.map((value) => dump(value, STYLE)).join('---\n');
}

/** A scalar on one line, in quotes only if it needs them there. */
export function scalarText(value: unknown, inBrackets: boolean): string {
  if (typeof value === 'string' && value.includes('\n')) return doubleQuoted(value);
  return inBrackets ? dump([value], { ...STYLE, flowLevel: 0 }).slice(1, -2) : dump([value], STYLE).slice(2, -1);
}

export function doubleQuoted(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(text).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}
