import type { AwsFacts } from './aws/facts.ts';
import type { Cluster } from './cluster.ts';
import type { Sources } from './sources.ts';
import type { RelatedObjects } from './related-objects.ts';

/** All that a plan is made from. */
export interface Snapshot {
  now: Date;
  cluster: Cluster;
  related: RelatedObjects;
  sources: Sources;
  /** Undefined when the cluster's name could not be found. */
  aws: AwsFacts | undefined;
}
