import { z } from 'zod';
import { versionOfImage } from '../../karpenter/image.ts';
import { declaredImageOf, type Deployment } from '../../observe/controller.ts';
import { readConfigObjects } from '../../observe/objects.ts';
import { defineNote, type Notes, type StepContext } from '../step.ts';
import { CONFIG_KINDS, ConfigChanges, configRecordSchema } from './config-changes.ts';

const baselineSchema = z.object({
  hop: z.string(),
  version: z.string(),
  image: z.string(),
  /** The release that `image` holds, which its tag may deny. */
  imageVersion: z.string().optional(),
  availableReplicas: z.number(),
  /** Pools and classes, as `Kind name`, that were not ready. The hop is not to blame for them. */
  unready: z.array(z.string()),
  /** Claims that had drifted when the hop began. */
  drifted: z.array(z.string()),
  /** Claims that drifted while no run held their nodes, or that would have drifted with no upgrade. */
  driftedUnheld: z.array(z.string()),
  /** Claims that drifted under a hold in an earlier hop, where that was accepted. */
  driftAccepted: z.array(z.string()),
  /** Claims that had already failed to launch. */
  unlaunched: z.array(z.string()),
  /** The pools of those claims. */
  failingPools: z.array(z.string()).optional(),
  /** The pools that had launched a node. */
  poolsWithNodes: z.array(z.string()).optional(),
  /** Every pool and class, by `Kind name`. */
  configs: z.record(z.string(), configRecordSchema).optional(),
});

/** How Karpenter was when the latest hop began. */
export type Baseline = z.infer<typeof baselineSchema>;

const BASELINE = defineNote('baseline', baselineSchema);

export function readBaseline(notes: Notes): Baseline | undefined {
  return notes.read(BASELINE);
}

/** The state before the hop, and what has been done to pools and classes since. */
export interface Comparison {
  baseline: Baseline | undefined;
  changes: ConfigChanges;
}

export async function compareWithBaseline({ kube, notes, hop }: StepContext): Promise<Comparison> {
  const baseline = readBaseline(notes);
  return { baseline, changes: new ConfigChanges(await readConfigObjects(kube, ...CONFIG_KINDS), baseline, hop) };
}

/** The release in the Deployment's image. Only the chart of that time could tell the truth about the baseline's. */
export function declaredVersionOf(deployment: Deployment, notes: Notes): string | undefined {
  const [image, baseline] = [declaredImageOf(deployment), readBaseline(notes)];
  return (image === baseline?.image ? baseline.imageVersion : undefined) ?? versionOfImage(image);
}

export function writeBaseline(notes: Notes, baseline: Baseline): Promise<void> {
  return notes.write(BASELINE, baseline);
}

/** Makes the hop take its backup and baseline again. */
export async function expireBaseline(notes: Notes): Promise<void> {
  const baseline = readBaseline(notes);
  if (baseline) await writeBaseline(notes, { ...baseline, hop: '' });
}
