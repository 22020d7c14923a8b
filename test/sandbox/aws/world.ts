import type { Account } from './account.ts';
import type { CallLog } from './call-log.ts';
import type { Callers } from './callers.ts';
import type { Faults } from './faults.ts';
import type { Iam } from './iam.ts';
import type { ImageCatalogue } from './images/catalogue.ts';

/** What every service of the sandbox's AWS shares. */
export interface World {
  account: Account;
  faults: Faults;
  log: CallLog;
  iam: Iam;
  callers: Callers;
  images: ImageCatalogue;
  /** Has an event `change` for each change to the images, or to EKS. */
  changes: EventTarget;
  /** Of the queues that templates made. */
  queueUrls: Set<string>;
}
