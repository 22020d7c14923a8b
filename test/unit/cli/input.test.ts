import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { decodeSource } from '../../../src/clients/files.ts';
import { rewriteDocument, toYaml } from '../../../src/lib/yaml/index.ts';
import { locate, parseDocuments, warningsOf } from '../../../src/repository/objects/documents.ts';

const read = (text: string) => parseDocuments({ name: 'f', text });
const valueOf = (text: string) => read(text)[0].value;

describe('reading', () => {
  test.each([
    ['yes', true],
    ['Off', false],
    ['n', false],
    ['0755', 493],
    ['089', 89],
    ['0x1F', 31],
    ['1_000', 1000],
    ['1e3', 1000],
    ['12e4567', '12e4567'],
    ['1:30', '1:30'],
    ['2024-01-01', '2024-01-01'],
    ['~', null],
    ['!!str 12', '12'],
    ['[${A}, {b: ${B:-x}}]', ['${A}', { b: '${B:-x}' }]],
    ['{x: 1, <<: {x: 2, z: 2}, z: 3}', { x: 2, z: 3 }],
  ])('%s is what kubectl and Helm take it for', (text, value) => {
    expect(valueOf(`a: ${text}`)).toEqual({ a: value });
  });

  test('documents join to the file again, and know their lines', () => {
    const text = '%YAML 1.1\n--- # first\na: 1\n...\n---\n---\nb:\n  - c: |\n      ---\n';
    const documents = read(text);
    expect(documents.map(({ value }) => value)).toEqual([null, { a: 1 }, null, { b: [{ c: '---\n' }] }]);
    expect(documents.map((document) => document.separator + document.text).join('')).toBe(text);
    expect(locate(documents[3], ['b', 0, 'missing'])).toBe('f:8');
  });

  test('a duplicate key warns, with its line and no value, and the last wins', () => {
    const documents = read('a: 1\n---\nb: s3cret\nb: 2');
    expect(documents[1].value).toEqual({ b: 2 });
    expect(warningsOf(documents)).toEqual([expect.stringMatching(/^f:4: duplicate key "b"(?!.*s3cret)/)]);
  });

  test('__proto__ is a key like any other', () => {
    expect(Object.keys(valueOf('__proto__: {a: 1}'))).toEqual(['__proto__']);
  });

  const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`).join('\n');
  test.each([
    ['a: 1\nb: "s3cret\\q"', /^f:2: not valid YAML.*escape/],
    ['a:\n\tb: s3cret', /^f:2: .*tab/],
    ['a: *s3cret', /^f:1: an alias has no anchor/],
    ['a: &x [*x]', /alias has no anchor/],
    ['a: 1\nb: {{ .Values.s3cret }}', /^f:2: this is a Helm template/],
    ['{{- if .Values.on }}\na: 1\n{{- end }}', /^f:1: this is a Helm template/],
    [`a0: &a0 s3cret\n${bomb}`, /aliases expand past the limit/],
    [`a: &a ${'x'.repeat(100_000)}\nb: [${Array(300).fill('*a')}]`, /aliases expand past the limit/],
    ['['.repeat(100_000), /nested deeper than the limit/],
    [`[${'a,'.repeat(900_000)}]`, /^f:1: .*limit of 250,000 keys and list items/],
    ['- '.repeat(100_000), /nested deeper than the limit/],
  ])('a fault gives its line and no value (%#)', (text, message) => {
    expect(() => read(text)).toThrow(message);
    expect(() => read(text)).not.toThrow(/s3cret/);
  });

  test('Latin-1 is refused, not garbled', () => {
    expect(() => decodeSource('f', Buffer.from('a: 1\nb: é\n', 'latin1'))).toThrow(/^f:2: this is not UTF-8/);
  });
});

describe('writing back', () => {
  const rewrite = (text, change, options?) => {
    const [document] = read(text);
    const value = JSON.parse(JSON.stringify(document.value));
    change(value);
    return rewriteDocument(document, value, options);
  };

  test('spelling and layout stay', () => {
    const text = "# top\n\nmode: 0755 # octal\nok: yes\nv: 1.10\nlist:\n- 'a'\n\nflow: [${A}, b]\n";
    expect(rewrite(text, (value) => (value.added = 'no'))).toBe(`${text}added: "no"\n`);
  });

  test('an alias stays while it is right, and is written out when its anchor changes or goes', () => {
    const text = 'a: &x {k: 1}\nb: *x\nc:\n  <<: *x\n  z: 2\n';
    expect(rewrite(text, (value) => (value.c.z = 3))).toBe(text.replace('z: 2', 'z: 3'));
    expect(rewrite(text, (value) => (value.a.k = 2))).toBe('a: &x {k: 2}\nb:\n  k: 1\nc:\n  <<: *x\n  z: 2\n  k: 1\n');
    expect(rewrite(text, (value) => delete value.a)).toBe('b:\n  k: 1\nc:\n  z: 2\n  k: 1\n');
  });

  test('a comment follows its key, or goes to the end', () => {
    const change = (value) => Object.assign(value, { a: { renamed: 2, same: 3 } });
    const moves = [{ from: ['a', 'old'], to: ['a', 'renamed'] }];
    expect(rewrite('a:\n  old: 1 # one\n  gone: 2 # two\n  in:\n    same: 3 # three\n', change, { moves })).toBe(
      'a:\n  renamed: 2 # one\n  same: 3 # three\n\n# From a.gone, which is gone:\n# two\n',
    );
  });

  test('any value is read back unchanged, by another reader too', () => {
    const text = fc.oneof(
      fc.string(),
      fc.constantFrom('no', '0755', '1:30', '2024-01-01', '<<', '${A}', '---', ' a\n', '1e3'),
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        text,
        fc.integer(),
        fc.boolean(),
        fc.constant(null),
        fc.array(tie('value')),
        tie('map'),
      ),
      map: fc.dictionary(fc.constantFrom('a', 'b', 'c', 'on', '1'), tie('value'), { noNullPrototype: true }),
    }));
    const [document] = read('a: &x\n  b: [1, "2"] # c\nb: *x\nc:\n  <<: *x\n  a: |\n    text\n');
    fc.assert(
      fc.property(value, value, (a, c) => {
        const wanted = { ...document.value, a, c };
        expect(parse(rewriteDocument(document, wanted), { version: '1.1' })).toEqual(wanted);
        expect(valueOf(toYaml(wanted))).toEqual(wanted);
      }),
      { seed: 20, numRuns: 300 },
    );
  });
});
