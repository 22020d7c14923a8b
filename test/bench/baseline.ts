// An earlier build to measure against.
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { outputOf } from '../sandbox/programs.ts';
import { progress } from './scene.ts';

const isBuilt = (checkout: string) => existsSync(join(checkout, 'dist', 'main.js'));

/** Takes a checkout that is built already, or a commit of this repository, which is built once and kept. */
export async function checkoutOf(baseline: string): Promise<string> {
  if (isBuilt(baseline)) return resolve(baseline);
  const git = (...args: string[]) => outputOf('git', args, { cwd: PROJECT_ROOT });
  const commit = await git('rev-parse', '--verify', '--end-of-options', `${baseline}^{commit}`).catch(() => {
    throw new Error(`The baseline ${baseline} is neither a built checkout nor a commit of this repository.`);
  });
  const checkout = join(PROJECT_ROOT, '.cache', 'baselines', commit.trim());
  if (isBuilt(checkout)) return checkout;
  progress(`Building ${baseline}`);
  rmSync(checkout, { recursive: true, force: true });
  mkdirSync(checkout, { recursive: true });
  await git('archive', '--output', join(checkout, 'source.tar'), commit.trim());
  await outputOf('tar', ['-xf', 'source.tar'], { cwd: checkout });
  await outputOf('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund'], { cwd: checkout });
  await outputOf(process.execPath, [join('scripts', 'build.js')], { cwd: checkout });
  return checkout;
}
