import type { NodeFaults } from '../sandbox/kubelet/node-faults.ts';
import type { SandboxRequest } from '../sandbox/options.ts';

export interface Route {
  name: string;
  sandbox: SandboxRequest;
  spec: object;
  /** Its nodes go by design, so the workload's disruption budget is what must hold. */
  replacesNodes?: boolean;
  /** The control plane goes to this minor when the run asks for that. */
  kubernetes?: string;
  /** What goes wrong with nodes, so that the run ends in a rollback. */
  nodeFaults?: NodeFaults;
}

// A chain of faults can keep one step from its end for minutes.
const verify = { provisioning: true, soak: '1s', timeout: '30m' };
const noProof = { ...verify, provisioning: false, soak: '0s' };

export const BETA_TO_LATEST: Route = {
  name: '0.36.2 to 1.14',
  sandbox: { from: '0.36.2' },
  spec: { targetVersion: '1.14', verify },
};

export const ONE_HOP: Route = {
  name: '0.36.2 to 0.36.9',
  sandbox: { from: '0.36.2', nodes: 1 },
  spec: { targetVersion: '0.36.9', verify: noProof },
};

export const ALPHA_TO_BETA: Route = {
  name: '0.31.5 to 0.37',
  sandbox: { from: '0.31.5', nodes: 2 },
  spec: { targetVersion: '0.37', verify: noProof, acceptRisks: ['NodesReplaced'] },
  replacesNodes: true,
};

export const ADOPTION: Route = {
  name: 'adoption',
  sandbox: { ...ONE_HOP.sandbox, install: 'manifest' },
  spec: { ...ONE_HOP.spec, acceptRisks: ['AdoptInstall'] },
};

const images = [{ class: 'default', alias: 'al2023@v20260301' }];

export const NEXT_MINOR: Route = {
  name: 'AL2 on 1.32 to AL2023 on 1.33',
  sandbox: { from: '1.14.1', kubernetes: '1.32', alias: 'al2@v20251101', nodes: 2 },
  spec: { nodes: { images }, kubernetes: { version: '1.33', bake: '1s' }, verify },
  replacesNodes: true,
  kubernetes: '1.33',
};

export const BAD_IMAGE: Route = {
  name: 'an image that is undone',
  sandbox: NEXT_MINOR.sandbox,
  spec: { nodes: { images }, verify: { ...verify, failAfter: '1s' } },
  replacesNodes: true,
  nodeFaults: { crashLoops: [{ image: { family: 'al2023' }, labels: { app: 'workload' } }] },
};
