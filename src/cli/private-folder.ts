// A folder for files that may hold secrets. It must be new or empty, so that nothing is overwritten or left over.
import { appendFile, mkdir, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf, Problem, Refusal } from '../api/problem.ts';

const PRIVATE_FOLDER = 0o700;
const PRIVATE_FILE = 0o600;

export interface PrivateFolder {
  /** Returns the file's path. */
  append(file: string, text: string): Promise<string>;
}

/** `option` is the one that named the folder. */
export async function openPrivateFolder(dir: string, option: string): Promise<PrivateFolder> {
  const entries = await readdir(dir).catch(() => []);
  if (entries.length > 0) throw new Refusal(`Folder ${dir} is not empty. Give ${option} a new or empty one.`);
  return {
    async append(file, text) {
      const path = join(dir, file);
      try {
        await mkdir(dirname(path), { recursive: true, mode: PRIVATE_FOLDER });
        await appendFile(path, text, { mode: PRIVATE_FILE });
        return path;
      } catch (error) {
        const remedy = `Give ${option} a folder that you can write to`;
        throw new Problem({ code: 'ExportNotWritable', object: `File ${path}`, cause: messageOf(error), remedy });
      }
    },
  };
}

/** For a name that was read from the cluster, which must not lead out of the folder. */
export function safeFileName(name: string): string {
  return name.replace(/[^\w.-]|^\./g, '_');
}
