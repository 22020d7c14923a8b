import { listOf, type Statement } from './policy.ts';

// IAM patterns: `*` stands for any text and `?` for one character.

/** True when `outer` matches every text that `inner` matches. It may miss a true case, and never claims a false one. */
export function globCovers(outer: string, inner: string): boolean {
  let [o, i, star, resume] = [0, 0, -1, 0];
  while (i < inner.length) {
    if (outer[o] === '*') [star, resume, o] = [o, i, o + 1];
    else if (outer[o] === inner[i] || (outer[o] === '?' && inner[i] !== '*')) [o, i] = [o + 1, i + 1];
    else if (star >= 0) [o, i, resume] = [star + 1, resume + 1, resume + 1];
    else return false;
  }
  return /^\**$/.test(outer.slice(o));
}

/** True when some text matches both patterns. */
export function globsOverlap(a: string, b: string): boolean {
  // row[j] says whether what has been read of `a` can stand for the same text as the first j characters of `b`.
  let row: boolean[] = [];
  for (let i = 0; i <= a.length; i += 1) {
    const above = row;
    row = [];
    for (let j = 0; j <= b.length; j += 1) {
      const viaStar = [a[i - 1], b[j - 1]].includes('*') && [above[j], row[j - 1]].includes(true);
      row[j] = i + j === 0 || viaStar || (above[j - 1] === true && sameCharacter(a[i - 1], b[j - 1]));
    }
  }
  return row[b.length] === true;
}

function sameCharacter(a: string | undefined, b: string | undefined): boolean {
  return a === b || a === '?' || b === '?';
}

function hasWildcard(text: string): boolean {
  return /[*?]/.test(text);
}

/** One key of one operator of a Condition block. */
export interface Condition {
  quantifier: string | undefined;
  operator: string;
  ifExists: boolean;
  key: string;
  values: string[];
}

const MATCHING = /^(String(Equals|Like|EqualsIgnoreCase)|Arn(Equals|Like)|Bool)$/;

export function conditionsOf(block: Statement['Condition']): Condition[] {
  return Object.entries(block ?? {}).flatMap(([name, keys]) => {
    const [, quantifier, operator = name, ifExists] = /^(?:(For\w+):)?(\w+?)(IfExists)?$/.exec(name) ?? [];
    return Object.entries(keys).map(([key, values]) => ({
      quantifier,
      operator,
      ifExists: ifExists !== undefined,
      key: key.toLowerCase(),
      values: listOf(values).map(String),
    }));
  });
}

/** True when every request that meets all of `given` meets `wanted`. What cannot be proved counts as false. */
export function implies(given: readonly Condition[], wanted: Condition): boolean {
  return given.some((known) => known.key === wanted.key && follows(known, wanted));
}

function follows(known: Condition, wanted: Condition): boolean {
  if (JSON.stringify(known) === JSON.stringify(wanted)) return true;
  if (!MATCHING.test(known.operator)) return false;
  if (wanted.operator === 'Null') return !allowsAbsence(known) && wanted.values.includes('false');
  if (!shapeFollows(known, wanted)) return false;
  if (MATCHING.test(wanted.operator)) {
    return known.values.every((value) => wanted.values.some((pattern) => matches(known, value, wanted, pattern)));
  }
  return MATCHING.test(wanted.operator.replace('Not', '')) && areDisjoint(known.values, wanted.values);
}

function allowsAbsence(condition: Condition): boolean {
  return condition.ifExists || condition.quantifier === 'ForAllValues';
}

/** A key with no quantifier has one value, and so meets either quantifier. */
function shapeFollows(known: Condition, wanted: Condition): boolean {
  if (allowsAbsence(known) && !allowsAbsence(wanted)) return false;
  return known.quantifier === undefined || known.quantifier === wanted.quantifier;
}

function takesPatterns(condition: Condition): boolean {
  return /Like$|^Arn/.test(condition.operator);
}

function matches(known: Condition, value: string, wanted: Condition, pattern: string): boolean {
  if (known.operator.endsWith('IgnoreCase') && known.operator !== wanted.operator) return false;
  if (takesPatterns(wanted)) return globCovers(pattern, value);
  if (takesPatterns(known) && hasWildcard(value)) return false;
  return wanted.operator.endsWith('IgnoreCase') ? pattern.toLowerCase() === value.toLowerCase() : pattern === value;
}

function areDisjoint(some: readonly string[], others: readonly string[]): boolean {
  return some.every((one) => others.every((other) => !globsOverlap(one.toLowerCase(), other.toLowerCase())));
}
