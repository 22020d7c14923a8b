// Bundles src/ into dist/. One minified bundle starts three times as fast as the separate packages, in less memory.
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { licencesOf, packagesOf, sbomOf } from './bundled-packages.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const receipt = join(root, 'dist', '.built');

/** The HCL parser loads these from beside the bundle. */
const WASM = [
  'node_modules/web-tree-sitter/web-tree-sitter.wasm',
  'node_modules/@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm',
];

/** @returns {boolean} */
function isFresh() {
  if (!existsSync(receipt)) return false;
  const builtAt = statSync(receipt).mtimeMs;
  const sources = readdirSync(join(root, 'src'), { recursive: true }).map((path) => join('src', path));
  return [...sources, 'package.json', 'package-lock.json', 'scripts/build.js', 'scripts/bundled-packages.js'].every(
    (path) => statSync(join(root, path)).mtimeMs <= builtAt,
  );
}

/** Each rule leaves out code that never runs here, and that the operator would hold in memory for ever. */
const leaveOutUnused = {
  name: 'leave-out-unused',
  /** @param {import('esbuild').PluginBuild} build @returns {void} */
  setup(build) {
    // As one object, `z` brings all of zod with it, its messages in every language included.
    build.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("import { z } from 'zod';", "import * as z from 'zod';"),
      loader: 'ts',
    }));
    // A computed key may have side effects, so esbuild would keep the schemas of all of EC2's calls for the one that is made.
    build.onLoad({ filter: /client-ec2.dist-es.schemas.schemas_0\.js$/ }, ({ path }) => {
      const text = readFileSync(path, 'utf8');
      const names = new Map([...text.matchAll(/^const (_\w+) = ("\w+");$/gm)].map(([, name, value]) => [name, value]));
      return { contents: text.replace(/\[(_\w+)\](?=:)/g, (key, name) => names.get(name) ?? key) };
    });
    // KubeConfig needs these only for client-node's typed API clients.
    build.onResolve({ filter: /^(undici|\.\/gen\/index\.js)$/ }, ({ importer, path }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path, namespace: 'empty' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: 'module.exports = {};' }));
    // Importing one of these loads all that it offers lazily, such as a second HTTP client. require() does not.
    build.onResolve({ filter: /^(node:)?(http|crypto|util|fs)$/ }, ({ kind, path }) =>
      ['import-statement', 'dynamic-import'].includes(kind) ? { path, namespace: 'required' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

if (!process.argv.includes('--if-stale') || !isFresh()) {
  const { build } = await import('esbuild');
  rmSync(join(root, 'dist'), { recursive: true, force: true });
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: { main: 'src/cli/main.ts' },
    outdir: 'dist',
    bundle: true,
    splitting: true,
    minify: true,
    metafile: true,
    sourcemap: true,
    sourcesContent: false,
    format: 'esm',
    platform: 'node',
    target: 'node22',
    // Only the AWS SDK's ES modules can be cut down to the calls that are made.
    mainFields: ['module', 'main'],
    plugins: [leaveOutUnused],
    // Bundled CommonJS packages still call require() for Node's own modules.
    banner: {
      js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
    },
    logLevel: 'error',
  });
  for (const path of WASM) copyFileSync(join(root, path), join(root, 'dist', basename(path)));
  const packages = packagesOf(root, [
    ...Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs)),
    ...WASM,
  ]);
  writeFileSync(join(root, 'dist', 'THIRD-PARTY-LICENSES.txt'), licencesOf(packages));
  writeFileSync(
    join(root, 'dist', 'sbom.cdx.json'),
    sbomOf(JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')), packages),
  );
  writeFileSync(receipt, '');
}
