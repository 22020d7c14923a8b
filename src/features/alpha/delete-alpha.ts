import { counted } from '../../api/finding.ts';
import { CRDS, NODES } from '../../clients/kube/resources.ts';
import type { Metadata } from '../../clients/kube/schemas.ts';
import { ALPHA_KINDS, crdNameOf, NODE_POOL, NODE_TEMPLATE, PROVISIONER } from '../../karpenter/names.ts';
import { formatOwner, ownerOfConfig, typeOfOwner } from '../../karpenter/ownership.ts';
import { crdOf, readCrds, storedType, typeAt } from '../../observe/crds.ts';
import { readClaims, readConfigObjects, type ConfigObject } from '../../observe/objects.ts';
import { formatObject } from '../../observe/readiness.ts';
import { nodeNamesOf } from '../findings.ts';
import { awaitObjects } from '../handoff/pool-change.ts';
import { pendingChangeOf } from '../handoff/publication.ts';
import { defineStep, DONE, toDoForEach, waiting, type Inspection, type StepContext } from '../step.ts';
import { OF_A_PROVISIONER } from './await-machines.ts';
import { ownerOfAlphaObject } from './fence-provisioners.ts';

/** Deleting a Provisioner deletes its nodes, all at once. So these reads are fresh, and come just before the write. */
async function findObstacle({ kube }: StepContext, objects: ConfigObject[]): Promise<Inspection | undefined> {
  const [machines, nodes, pools] = await Promise.all([
    readClaims(kube, OF_A_PROVISIONER),
    kube.listMetadata(NODES, { labelSelector: OF_A_PROVISIONER }),
    readConfigObjects(kube, NODE_POOL),
  ]);
  const left = [...new Set([...nodeNamesOf(machines), ...nodes.map(({ name }) => name)])];
  if (left.length > 0) {
    const message = `Provisioners still have ${counted('node', left)}. If Karpenter is not removing them, drain and delete them.`;
    return { state: 'Waiting', message, remaining: left.length };
  }
  const hasPool = (name: string): boolean => pools.some(({ metadata }) => metadata.name === name);
  const lone = objects.find(({ kind, metadata }) => kind === PROVISIONER.kind && !hasPool(metadata.name));
  return lone && waiting(`${formatObject(lone)} has no NodePool of its name to take over. Make one, or delete it.`);
}

function awaitOwners(objects: ConfigObject[], context: StepContext): Promise<Inspection> {
  const owners = objects.flatMap((object) => ownerOfAlphaObject(object, context) ?? []);
  const labels = objects.map(formatObject);
  const summary = `Remove ${counted('object', labels)} from their source, and have them pruned. They have no nodes now.`;
  const explanation = {
    title: 'Remove the Provisioners and AWSNodeTemplates',
    why: `NodePools have taken over, and releases after ${context.hop} do not know these kinds.`,
    safety: 'The run has checked that no node belongs to a Provisioner any more.',
    irreversible: 'Without its Provisioners, the cluster cannot go back to a release that has no NodePools.',
    next: 'Once they are gone, the run goes on.',
  };
  const edits = { owners, removals: objects.map(({ kind, metadata: { name } }) => ({ kind, name })) };
  return awaitObjects(context, pendingChangeOf(edits, { id: `${context.hop}-removals`, summary, explanation }, labels));
}

async function inspectAlphaObjects(context: StepContext): Promise<Inspection> {
  const objects = await readConfigObjects(context.kube, PROVISIONER, NODE_TEMPLATE);
  const obstacle = await findObstacle(context, objects);
  if (obstacle) return obstacle;
  if (objects.length === 0) return DONE;
  const standing = objects.filter(({ metadata }) => !metadata.deletionTimestamp);
  const deletable = standing.filter((object) => !ownerOfAlphaObject(object, context));
  const deletion = toDoForEach(deletable, ({ kind, metadata: { name, uid } }) => {
    const type = kind === PROVISIONER.kind ? typeAt(PROVISIONER, 'v1alpha5') : typeAt(NODE_TEMPLATE, 'v1alpha1');
    return context.kube.delete({ ...type, name }, { uid });
  });
  if (deletion) return deletion;
  if (standing.length > 0) return awaitOwners(standing, context);
  return waiting(`A finalizer holds ${counted('object', objects.map(formatObject))}`);
}

export const deleteAlphaObjects = defineStep({
  kind: 'DeleteAlphaObjects',
  reversible: false,
  describe: () => 'Delete the Provisioners and AWSNodeTemplates, once they have no node',

  inspect: (_args, context) => inspectAlphaObjects(context),
});

// The API server removes an empty CRD in a second or two, unless someone else's finalizer holds it.
const CRD_GOES_WITHIN_MS = 30_000;

interface AlphaCrds {
  deletable: Metadata[];
  terminating: Metadata[];
  /** Each with the reason. */
  kept: string[];
}

async function readAlphaCrds({ kube, spec }: StepContext): Promise<AlphaCrds> {
  const crds = await readCrds(kube, ALPHA_KINDS.map(crdNameOf));
  const found: AlphaCrds = { deletable: [], terminating: [], kept: [] };
  for (const kind of ALPHA_KINDS) {
    const [crd, type] = [crdOf(crds, kind), storedType(crds, kind)];
    if (crd?.metadata.deletionTimestamp) found.terminating.push(crd.metadata);
    if (!crd || !type || crd.metadata.deletionTimestamp) continue;
    const [object] = await kube.listMetadata(type);
    const owner = ownerOfConfig(crd.raw, spec.karpenter.managedBy);
    if (object) found.kept.push(`${crd.metadata.name}, which holds ${object.name}`);
    // The CRD chart has dropped it by now, and only its marks remain.
    else if (owner && typeOfOwner(owner).heals)
      found.kept.push(`${crd.metadata.name}, which is for ${formatOwner(owner)} to delete`);
    else found.deletable.push(crd.metadata);
  }
  return found;
}

export const deleteAlphaCrds = defineStep({
  kind: 'DeleteAlphaCRDs',
  reversible: false,
  describe: () => 'Delete the three alpha CRDs, if they are empty',

  async inspect(_args, context) {
    const { deletable, terminating, kept } = await readAlphaCrds(context);
    const deletion = toDoForEach(deletable, ({ name, uid }) => context.kube.delete({ ...CRDS, name }, { uid }));
    if (deletion) return deletion;
    // The next hop would back up a CRD that is still there, and its rollback would bring it back.
    const going = terminating.find(
      ({ deletionTimestamp = '' }) =>
        context.clock.now().getTime() - Date.parse(deletionTimestamp) < CRD_GOES_WITHIN_MS,
    );
    if (going) return waiting(`CRD ${going.name} is not gone yet`, { unlimited: true });
    const left = [...kept, ...terminating.map(({ name }) => `${name}, which a finalizer holds`)];
    return { state: 'Done', note: left.length > 0 ? `Kept ${counted('CRD', left)}` : undefined };
  },
});
