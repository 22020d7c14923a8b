import { metadataOnly, type Metadata } from '../../clients/kube/schemas.ts';
import { contradicts, isDriftOnNow, requirementsOf } from '../../karpenter/drift.ts';
import { hasMilestone } from '../../karpenter/milestones.ts';
import { CLASS_HASH, MACHINE, NODE_CLAIM, NODE_CLASS, NODE_POOL, POOL_HASH } from '../../karpenter/names.ts';
import type { JsonObject } from '../../lib/json.ts';
import { declaredImageOf } from '../../observe/controller.ts';
import type { Install } from '../../observe/install.ts';
import { claimSchema, configObjectSchema, type Claim, type ConfigObject } from '../../observe/objects.ts';
import { formatObject, unreadyObjects } from '../../observe/readiness.ts';
import { acceptedDriftIn, unrelatedDriftIn } from '../nodes/drift.ts';
import { listHeldNodes } from '../nodes/hold-nodes.ts';
import type { StepContext } from '../step.ts';
import { readBaseline, writeBaseline } from './baseline.ts';
import { classLabelOf, CONFIG_KINDS, imagesOf, recordOf } from './config-changes.ts';

/** Picks up what the baseline needs while the objects stream into the backup, pools and classes before claims. */
export class BaselineTaker {
  private readonly install: Install;
  private readonly isDriftOn: boolean;
  private readonly configs = new Map<string, ConfigObject>();
  private readonly drifted: Claim[] = [];
  private readonly unlaunched: Claim[] = [];
  private readonly poolsWithNodes = new Set<string>();

  constructor(install: Install) {
    this.install = install;
    this.isDriftOn = isDriftOnNow(install);
  }

  add(kind: string, objects: JsonObject[]): void {
    for (const object of objects) {
      if (kind === NODE_CLAIM.kind || kind === MACHINE.kind) this.addClaim(kind, object);
      if (!CONFIG_KINDS.some((config) => config.kind === kind)) continue;
      const config = configObjectSchema.parse(object);
      this.configs.set(formatObject(config), config);
    }
  }

  private addClaim(kind: string, object: JsonObject): void {
    const claim = claimSchema.parse(object);
    if (claim.launchFailure) this.unlaunched.push(claim);
    if (claim.providerId) this.poolsWithNodes.add(claim.pool);
    const drift = claim.drift ?? (kind === NODE_CLAIM.kind && this.unmarkedDriftOf(claim, metadataOnly.parse(object)));
    if (drift) this.drifted.push({ ...claim, drift });
  }

  /** Karpenter may take minutes to mark a claim after an edit or an image release, and would do so during the hop. */
  private unmarkedDriftOf({ pool: name, imageId }: Claim, { labels, annotations }: Metadata): string | undefined {
    const pool = this.configs.get(`${NODE_POOL.kind} ${name}`);
    if (!pool || !this.isDriftOn) return undefined;
    const nodeClass = this.configs.get(classLabelOf(pool));
    const hashDiffers = (key: string, wanted: Metadata['annotations'] = {}): boolean =>
      key in annotations &&
      key in wanted &&
      annotations[`${key}-version`] === wanted[`${key}-version`] &&
      annotations[key] !== wanted[key];
    if (hashDiffers(POOL_HASH, pool.metadata.annotations)) return 'NodePoolDrifted';
    if (contradicts(labels, requirementsOf(pool.spec))) return 'RequirementsDrifted';
    if (hashDiffers(CLASS_HASH, nodeClass?.metadata.annotations)) return 'NodeClassDrift';
    const images = imagesOf(nodeClass);
    return imageId && images.length > 0 && images.every(({ id }) => id !== imageId) ? 'AMIDrift' : undefined;
  }

  async write(context: StepContext): Promise<void> {
    const { kube, hop, notes } = context;
    const { install, drifted, unlaunched } = this;
    const configs = [...this.configs.values()];
    const held = new Set(drifted.length > 0 ? await listHeldNodes(kube) : []);
    const earlierHop = readBaseline(notes)?.hop || hop;
    const isUnrelated = unrelatedDriftIn({ ...context, hop: earlierHop }, configs);
    const namesOf = (claims: Claim[]): string[] => claims.map(({ name }) => name);
    const withConditions = configs.filter(({ kind }) => kind === NODE_POOL.kind || kind === NODE_CLASS.kind);
    await writeBaseline(notes, {
      hop,
      version: install.version,
      image: declaredImageOf(install.deployment),
      imageVersion: install.declaredVersion,
      availableReplicas: install.deployment.status.availableReplicas,
      configs: Object.fromEntries(configs.map((config) => [formatObject(config), recordOf(config)])),
      unready: [...unreadyObjects(withConditions, false).keys()],
      drifted: namesOf(drifted),
      driftedUnheld: namesOf(drifted.filter((claim) => isUnrelated(claim) || !held.has(claim.nodeName ?? ''))),
      driftAccepted: namesOf(drifted.filter(acceptedDriftIn(context, earlierHop))),
      unlaunched: namesOf(unlaunched),
      failingPools: [...new Set(unlaunched.map(({ pool }) => pool))],
      // Before 0.28 there are no claims to tell by.
      poolsWithNodes: hasMilestone(install.version, 'machines') ? [...this.poolsWithNodes] : undefined,
    });
  }
}
