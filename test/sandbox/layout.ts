import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** All that a sandbox keeps in its folder. */
export interface Layout {
  dir: string;
  env: string;
  kubeconfig: string;
  /** Marks the folder as a sandbox's, and names its daemon. */
  marker: string;
  /** Outlives the sandbox. */
  logs: string;
  audit: string;
  /** Keys, data and sockets. Programs run here, so that socket paths are relative and short however deep it lies. */
  run: string;
  /** Holds the address of the daemon's controls. */
  control: string;
}

export function layoutOf(dir: string): Layout {
  return {
    dir,
    env: join(dir, 'env'),
    kubeconfig: join(dir, 'kubeconfig'),
    marker: join(dir, 'sandbox.json'),
    logs: join(dir, 'logs'),
    audit: join(dir, 'logs', 'audit.jsonl'),
    run: join(dir, 'run'),
    control: join(dir, 'run', 'control'),
  };
}
