/**
 * The one YAML reader and editor.
 *
 *   readYaml(text)                     every document, with `value`, `warnings` and its own part of the text
 *   parseYaml(text)                    the value of a text that holds one document
 *   lineOf(document, path)             the line of a key or a list item
 *   readEmbedded(document, path)       the documents in a string, such as `values: |`, with the file's line numbers
 *   editYaml(text, edits, options)     set, remove, rename and move at a path, also inside a string of YAML
 *   rewriteYaml(text, value, options)  the least change of the text that gives this value
 *   rewriteDocument(document, value)   the same for one document; it returns the document's new `text`
 *   toYaml(...values)                  new text
 *
 * Values are what Helm and kubectl read. `${variables}` are text, also in `[${A}]`. An edit leaves the lines that it
 * does not concern byte for byte, and its result is read back before it is returned. All errors are YamlErrors.
 */
export * from './edit.ts';
export * from './read.ts';
export { toYaml } from './scalars.ts';
export type { Move } from './members.ts';
export { YamlError, type YamlPath } from './syntax.ts';
