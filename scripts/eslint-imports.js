// The ESLint rules that hold the layout of src/, as docs/development/architecture.md describes it.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import ts from 'typescript';

const SOURCE = resolve(import.meta.dirname, '..', 'src');

/** From the top down. A folder imports only those after it. */
const FOLDERS = 'cli operator engine plan features repository observe clients karpenter api lib'.split(' ');

const PURE = /^(api|karpenter|plan)\/|^features\/([^/]+\/(checks|planning)\/|(check|checks|findings|acceptance)\.ts)/;
/** These call the `plan` method of steps, and nothing else of them. */
const PLANNERS = /^plan\/|^features\/[^/]+\/planning\//;
const NODE_IO = /^node:(?!crypto$|util$|path\/posix$)/;

/** @param {string} file @returns {string} */
const nameOf = (file) => relative(SOURCE, file).replaceAll(sep, '/');

/** @param {string} file @returns {string[]} */
function importsOf(file) {
  if (!file.endsWith('.ts') || !existsSync(file)) return [];
  const names = ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => fileName);
  return names.filter((name) => name.startsWith('.')).map((name) => resolve(dirname(file), name));
}

const graph = new Map();

/** @param {string} from @param {string} to @param {Set<string>} seen @returns {string[] | undefined} */
function pathBetween(from, to, seen = new Set()) {
  if (from === to) return [to];
  if (seen.has(from)) return undefined;
  seen.add(from);
  if (!graph.has(from)) graph.set(from, importsOf(from));
  for (const next of graph.get(from)) {
    const path = pathBetween(next, to, seen);
    if (path) return [from, ...path];
  }
  return undefined;
}

/** @typedef {{ file: string, specifier: string, target: string | undefined, isType: boolean }} Import */

/** @param {(found: Import) => string | false | undefined} faultOf @returns {import('eslint').Rule.RuleModule} */
function importRule(faultOf) {
  return {
    create(context) {
      const file = context.filename;
      const check = (node) => {
        const specifier = node.source?.value;
        if (typeof specifier !== 'string') return;
        const target = specifier.startsWith('.') ? resolve(dirname(file), specifier) : undefined;
        const message = faultOf({ file, specifier, target, isType: (node.importKind ?? node.exportKind) === 'type' });
        if (message) context.report({ node, message });
      };
      return { 'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration': check };
    },
  };
}

export const rules = {
  'folder-order': importRule(({ file, target }) => {
    const [own, other] = [file, target ?? file].map((path) => nameOf(path).split('/')[0]);
    if (!FOLDERS.includes(own)) return `${own} has no place in the order of folders.`;
    const isAbove = FOLDERS.slice(0, FOLDERS.indexOf(own)).includes(other);
    const isForCli = other === 'repository' && !['cli', 'repository'].includes(own);
    return (isAbove || isForCli) && `${own}/ may not import ${other}/.`;
  }),
  pure: importRule(({ file, specifier, target, isType }) => {
    if (isType || !PURE.test(nameOf(file))) return undefined;
    const name = target && nameOf(target);
    const isStep = name?.startsWith('features/') && PLANNERS.test(nameOf(file));
    const isPure = name ? PURE.test(name) || name.startsWith('lib/') || isStep : !NODE_IO.test(specifier);
    return !isPure && `This file is pure, so it may import only types from ${specifier}.`;
  }),
  'no-circles': importRule(({ file, target }) => {
    const path = target && pathBetween(target, file);
    return path && `These files import each other in a circle: ${path.map(nameOf).join(', ')}.`;
  }),
};
