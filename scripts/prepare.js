// npm's prepare script. It builds the bundle, after correcting what `npm install --global <git URL>` gets wrong: npm
// runs its own install in the temporary clone with --global still set.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = realpathSync(fileURLToPath(new URL('..', import.meta.url)));
const run = (program, ...args) => execFileSync(program, args, { cwd: root, stdio: ['ignore', 2, 2] });

// So the clone lacks the packages that the build needs...
if (!existsSync(join(root, 'node_modules', 'esbuild'))) {
  const here = ['--global=false', '--location=project', `--prefix=${root}`];
  run('npm', 'ci', ...here, '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error');
}
run(process.execPath, join(root, 'scripts', 'build.js'), '--if-stale');

// ...and the folder that npm is about to fill has become a link to the clone, which npm then deletes.
const destination = join(process.env.npm_config_global_prefix ?? root, 'lib', 'node_modules', 'karpenter-upgrade');
if (basename(root).startsWith('git-clone') && existsSync(destination) && realpathSync(destination) === root) {
  unlinkSync(destination);
  mkdirSync(destination);
}
