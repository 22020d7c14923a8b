import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { editYaml, lineOf, parseYaml, readEmbedded, readYaml, rewriteYaml } from '../../../src/lib/yaml/index.ts';

const pathOf = (path: string) => path.split('.').map((step) => (/^\d+$/.test(step) ? Number(step) : step));
const set = (path, value) => ({ op: 'set', path: pathOf(path), value });
const remove = (path) => ({ op: 'remove', path: pathOf(path) });
const rename = (path, to) => ({ op: 'rename', path: pathOf(path), to });
const move = (path, to) => ({ op: 'move', path: pathOf(path), to: pathOf(to) });
const within = (path, ...edits) => ({ op: 'within', path: pathOf(path), edits });

test.each([
  ['a:   1   # one\nb: 22:30\n', [set('a', 2)], 'a:   2   # one\nb: 22:30\n'],
  ['a: "1.0"\nb: \'x\'\nc: x\n', [set('a', 'v'), set('b', 'y'), set('c', '1.1')], 'a: "v"\nb: \'y\'\nc: "1.1"\n'],
  ['a:\n    b: 1\nl:\n- x\n', [set('c.d', ['no'])], 'a:\n    b: 1\nl:\n- x\nc:\n    d:\n    - "no"\n'],
  ['a: # why\nb: {} # none\n', [set('a', 1), set('b.c', 1)], 'a: 1 # why\nb: # none\n  c: 1\n'],
  ['a: 1\n\nb: 2\n\nc: 3\n', [remove('b')], 'a: 1\n\nc: 3\n'],
  ['a:\n  b: 1\nc: 1\n', [remove('a.b'), remove('x.y')], 'a: {}\nc: 1\n'],
  ['- a: 1\n  b: 2\n- c\n', [remove('0.a'), set('2', { d: 1, e: 2 })], '- b: 2\n- c\n- d: 1\n  e: 2\n'],
  ['l:\n  - a # 1\n  - b\n  - c # 3\n', [remove('l.1')], 'l:\n  - a # 1\n  - c # 3\n'],
  ['x: 1\n# why\na: 0755 # mode\nz: 1\n', [rename('a', 'b')], 'x: 1\n# why\nb: 0755 # mode\nz: 1\n'],
  [
    's:\n  t:\n    # why\n    q: ${Q} # spot\n',
    [move('s.t.q', 's.r'), remove('s.t')],
    's:\n  # why\n  r: ${Q} # spot\n',
  ],
  ['a: { b: 1,  c: [${A}] }\n', [set('a.b', 2), set('a.c.1', 'x,y')], 'a: { b: 2,  c: [${A}, "x,y"] }\n'],
  ['a: [\n  x,\n]\nb: "c\nd"\ne: 1\n', [set('a.1', 'z'), set('e', 2)], 'a: [\n  x,\n  z,\n]\nb: "c\nd"\ne: 2\n'],
  ['{\n  "a": "x"\n}\n', [set('b', { c: 'd' })], '{\n  "a": "x",\n  "b": {"c": "d"}\n}\n'],
  ['a: 1\na: 2\nb: 1\nb: 2\n', [set('a', 3), remove('b')], 'a: 1\na: 3\n'],
  ['a: 1\nb: 1', [set('c', 1)], 'a: 1\nb: 1\nc: 1'],
  ['\uFEFF# top\n---\na: 1\n', [set('a', 2)], '\uFEFF# top\n---\na: 2\n'],
  ['a:\n  b: 1\n  # c: 2\n', [set('d', 1)], 'a:\n  b: 1\n  # c: 2\nd: 1\n'],
  ['# nothing yet\n', [set('a', 'x\ny\n')], '# nothing yet\na: |\n  x\n  y\n'],
  [
    'v: | # text\n    # why\n    a: 22:30\n  \n    b: 1\n\nz: 1\n',
    [within('v', rename('b', 'c'))],
    'v: | # text\n    # why\n    a: 22:30\n  \n    c: 1\n\nz: 1\n',
  ],
  ['v: |-\n  a: 1\n', [within('v', set('b', 2))], 'v: |-\n  a: 1\n  b: 2\n'],
  ['v: |-\n  a: 1\n', [within('v', set('a', 2))], 'v: |-\n  a: 2\n'],
])('only what must change is changed in %j', (text, edits, expected) => {
  expect(editYaml(text, edits)).toBe(expected);
  expect(editYaml(text.replaceAll('\n', '\r\n'), edits)).toBe(expected.replaceAll('\n', '\r\n'));
});

test('one document of several is edited by its index', () => {
  expect(editYaml('a: 1\n--- # two\na: 1\n', [set('a', 2)], { document: 1 })).toBe('a: 1\n--- # two\na: 2\n');
  expect(() => editYaml('a: 1\n---\na: 1\n', [])).toThrow(/^line 3: a second document/);
});

test('YAML in a block knows its lines in the file', () => {
  const [inner] = readEmbedded(readYaml('a: 1\nv: |\n  b: 1\n  c: 2\n')[0], ['v']);
  expect([inner.value, lineOf(inner, ['c'])]).toEqual([{ b: 1, c: 2 }, 4]);
});

const TEXTS = [
  '# top\na: &x\n  b: [1, "2", {c: ~}] # c\n\n  # d\n  c: |+\n    t\n\nb: *x\nc:\n  <<: *x\n  a: >\n    text\n  # end\n',
  'a:\n- b: 1\n  c:\n  - - x\n    - !!str 1\n-\n  # why\n  a: &y z\n- *y\n-\nb: {a, b: [c: 1], c: &z [], "on": *z}\nc:\n    # no\n',
  "{a: [1, 2], b: {c: 'x'}, # why\n c: }\n",
  '  a: long\n    text\n  b: |2\n      x\n    y\n  c:\n    "q"\n',
];

test.each(TEXTS)('any series of edits gives the wanted value, for another reader too (%#)', (text) => {
  const scalar = fc.oneof(
    fc.string(),
    fc.constantFrom('no', '0755', '1:30', '<<', '${A}', '---', ' a\n', 'a\nb', '# a\n\n b\n', '', 1, true, null),
  );
  const key = fc.constantFrom('a', 'b', 'c', 'on');
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      scalar,
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value'), { noNullPrototype: true }),
    ),
  }));
  const path = fc.tuple(key, fc.array(fc.oneof(key, fc.nat(2)), { maxLength: 2 })).map((steps) => steps.flat());
  const edit = fc.oneof(
    fc.record({ op: fc.constant('set'), path, value }),
    fc.record({ op: fc.constant('remove'), path }),
    fc.record({ op: fc.constant('move'), path, to: path }),
  );
  const property = fc.property(fc.array(edit, { maxLength: 4 }), (edits) => {
    const wanted = JSON.parse(editYaml(JSON.stringify(parseYaml(text)), edits, { dropComment: () => true }));
    for (const result of [editYaml(text, edits), rewriteYaml(text, wanted)]) {
      expect(parseYaml(result)).toEqual(wanted);
      if (!result.includes('<<:')) expect(parse(result, { version: '1.1' })).toEqual(wanted);
    }
  });
  fc.assert(property, { seed: 12, numRuns: 200 });
});
