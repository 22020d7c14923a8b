import { readSource } from '../clients/files.ts';
import { soleDocument } from '../lib/yaml/index.ts';
import { inFile, parseDocuments, warningsOf, type InputDocument } from '../repository/objects/documents.ts';
import { tell } from './output.ts';

export function warn(message: string): void {
  tell(`warning: ${message}`);
}

/** Reads a file, or standard input for `-`, and prints the reader's warnings. There is at least one document. */
export async function readDocuments(path: string): Promise<InputDocument[]> {
  const documents = parseDocuments(await readSource(path));
  warningsOf(documents).forEach(warn);
  return documents;
}

/** Reads a file that holds one document. An empty file has the value null. */
export async function readDocument(path: string): Promise<InputDocument> {
  const documents = await readDocuments(path);
  try {
    return soleDocument(documents) as InputDocument;
  } catch (error) {
    throw inFile(documents[0]?.file ?? path, error);
  }
}
