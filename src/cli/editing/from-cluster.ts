import type { Command } from 'commander';
import { reachCluster } from '../cluster-options.ts';
import { tell } from '../output.ts';
import { findUpgrade } from '../upgrade/find.ts';
import { editFor, nothingPublished, readPublished, type EditOptions } from './published.ts';
import { tellRest, writeOrPrint } from './result.ts';

export interface ClusterEditOptions {
  name: string | undefined;
  repo: string;
  diff?: boolean;
  edit: EditOptions;
}

export async function editFromCluster(command: Command, options: ClusterEditOptions): Promise<void> {
  const { kube } = await reachCluster(command);
  const { upgrade } = await findUpgrade(kube, options.name);
  const published = await readPublished(kube, upgrade);
  if (!published) return tell(nothingPublished(upgrade));
  const edited = await editFor(options.repo, published, options.edit);
  await writeOrPrint(edited.files, options);
  tell(`For ${published.change.owner}: ${published.change.summary}`);
  if (edited.files.length + edited.remaining.length === 0) tell('The checkout has this change already.');
  tellRest(edited);
}
