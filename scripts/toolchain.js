// Plain JavaScript: this runs before a Node that reads TypeScript is known to exist.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const NODE_MAJOR = 24;
const TOOL_PACKAGES = [
  'kubernetes-helm=3.19',
  'kubernetes-client=1.30',
  'etcd',
  'moto=5.1',
  'flask',
  'flask-cors',
  'lua=5.1',
];
const TOOL_PROGRAMS = ['helm', 'kubectl', 'etcd', 'moto_server'];

/** @param {string} program @returns {string | undefined} */
export function findOnPath(program) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return folders.map((folder) => join(folder, program)).find((path) => existsSync(path));
}

/** @returns {string | undefined} */
export function findInstaller() {
  return ['micromamba', 'mamba', 'conda'].map(findOnPath).find(Boolean);
}

/**
 * Installs conda-forge packages under `.cache/tools/<name>`, once, and returns that folder's `bin`.
 * @param {string} root @param {string} name @param {string[]} packages @returns {string}
 */
export function installPackages(root, name, packages) {
  const prefix = join(root, '.cache', 'tools', name);
  const receipt = join(prefix, '.installed');
  const wanted = packages.join(' ');
  if (existsSync(receipt) && readFileSync(receipt, 'utf8') === wanted) return join(prefix, 'bin');

  const installer = findInstaller();
  if (!installer) {
    throw new Error(`Cannot install ${wanted}. Install micromamba, mamba or conda, or put those tools on PATH.`);
  }
  process.stderr.write(`Installing ${wanted} from conda-forge into .cache/tools/${name}\n`);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(join(root, '.cache', 'tools'), { recursive: true });
  const options = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', '--prefix', prefix];
  const { status } = spawnSync(installer, [...options, ...packages], { stdio: ['ignore', 2, 2] });
  if (status !== 0) throw new Error(`${installer} could not install ${wanted}. Its message is above.`);
  writeFileSync(receipt, wanted);
  return join(prefix, 'bin');
}

/** Folders to put on PATH for a recent enough Node. @param {string} root @returns {string[]} */
export function nodeFolders(root) {
  if (Number.parseInt(process.versions.node, 10) >= NODE_MAJOR) return [];
  return [installPackages(root, 'node', [`nodejs=${NODE_MAJOR}`])];
}

/** Folders to put on PATH for the sandbox's programs. @param {string} root @returns {string[]} */
export function toolFolders(root) {
  if (!findInstaller() && TOOL_PROGRAMS.every(findOnPath)) return [];
  return [installPackages(root, 'common', TOOL_PACKAGES)];
}

/**
 * A Git host, and what Argo CD needs beside its own program.
 * @param {string} root @returns {{ gitea: string, argocd: string }}
 */
export function gitOpsTools(root) {
  return {
    gitea: installPackages(root, 'gitea', ['gitea=1.25']),
    argocd: installPackages(root, 'argocd', ['redis-server=8', 'kubernetes-helm=4.2']),
  };
}

/**
 * The tools that judge `edit`. The two major versions of Terraform's Helm provider cannot share a folder.
 * @param {string} root @returns {{ bin: string, helm2: string }}
 */
export function repositoryTools(root) {
  const providers = ['terraform-provider-helm=3.1', 'terraform-provider-kubernetes=3.1'];
  return {
    bin: installPackages(root, 'repository', ['opentofu=1.11', ...providers, 'helmfile=1']),
    helm2: installPackages(root, 'terraform-helm-2', ['terraform-provider-helm=2.17']),
  };
}
