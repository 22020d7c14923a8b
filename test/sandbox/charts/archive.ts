import { gunzipSync, gzipSync } from 'node:zlib';

/** File contents by path. */
export type Files = Record<string, string>;

const BLOCK = 512;

const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, '0');

function header(path: string, size: number): Buffer {
  if (Buffer.byteLength(path) > 100) throw new Error(`${path} is too long for a tar header`);
  const block = Buffer.alloc(BLOCK);
  block.write(path, 0);
  block.write(octal(0o644, 7), 100);
  block.write(octal(size, 11), 124);
  // The checksum counts its own field as spaces.
  block.write(' '.repeat(8), 148);
  block.write('0', 156);
  block.write('ustar\x0000', 257);
  const checksum = block.reduce((sum, byte) => sum + byte, 0);
  block.write(`${octal(checksum, 6)}\0`, 148);
  return block;
}

/** What `helm package` would make of the files, without a process for each of some eighty charts. */
export function chartArchive(chartName: string, files: Files): Buffer {
  const entries = Object.entries(files).flatMap(([path, text]) => {
    const content = Buffer.from(text);
    const padding = Buffer.alloc((BLOCK - (content.length % BLOCK)) % BLOCK);
    return [header(`${chartName}/${path}`, content.length), content, padding];
  });
  return gzipSync(Buffer.concat([...entries, Buffer.alloc(2 * BLOCK)]), { level: 1 });
}

/** One file of a packaged chart, by a path of up to 100 bytes. */
export function fileInArchive(archive: Buffer, path: string): string | undefined {
  const tar = gunzipSync(archive);
  const field = (start: number, length: number): string => tar.toString('utf8', start, start + length).split('\0')[0]!;
  for (let start = 0; start < tar.length && field(start, 100);) {
    const size = parseInt(field(start + 124, 12), 8);
    if (field(start, 100) === path) return tar.toString('utf8', start + BLOCK, start + BLOCK + size);
    start += BLOCK + Math.ceil(size / BLOCK) * BLOCK;
  }
  return undefined;
}
