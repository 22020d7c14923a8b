import type { Path } from './types.ts';

function pathOf(text: string): Path {
  return ['spec', ...text.split('.')];
}

function moves(pairs: [string, string][]): { from: Path; to: Path }[] {
  return pairs.map(([from, to]) => ({ from: pathOf(from), to: pathOf(to) }));
}

const SELECTORS = ['amiSelector', 'subnetSelector', 'securityGroupSelector'];

/** Where fields end up, in either target version, so that their comments can follow and messages can find them. */
export const MOVED_FIELDS = moves([
  ['labels', 'template.metadata.labels'],
  ['annotations', 'template.metadata.annotations'],
  ['providerRef', 'template.spec.nodeClassRef'],
  ['requirements', 'template.spec.requirements'],
  ['taints', 'template.spec.taints'],
  ['startupTaints', 'template.spec.startupTaints'],
  ['kubeletConfiguration', 'template.spec.kubelet'],
  ['providerRef.apiVersion', 'template.spec.nodeClassRef.group'],
  ['ttlSecondsAfterEmpty', 'disruption.consolidateAfter'],
  ['ttlSecondsUntilExpired', 'disruption.expireAfter'],
  ['ttlSecondsUntilExpired', 'template.spec.expireAfter'],
  ['consolidation.enabled', 'disruption.consolidationPolicy'],
  ['consolidation', 'disruption'],
  ['disruption.expireAfter', 'template.spec.expireAfter'],
  ['template.spec.nodeClassRef.apiVersion', 'template.spec.nodeClassRef.group'],
  ...SELECTORS.map((name): [string, string] => [name, `${name}Terms`]),
  ...SELECTORS.map((name): [string, string] => [`provider.${name}`, `${name}Terms`]),
  ['amiFamily', 'amiSelectorTerms'],
]);

/** Where a pool of either age has its kubelet settings. */
export const POOL_KUBELET_PATHS = ['kubeletConfiguration', 'template.spec.kubelet'].map(pathOf);

/** A v1beta1 pool's field as its Provisioner had it. */
export function provisionerPath(path: Path): Path {
  const backwards = MOVED_FIELDS.map(({ from, to }) => ({ from: to, to: from }));
  return moved(path, backwards);
}

const CLASS_FIELDS = ['instanceProfile', 'tags', 'userData', 'blockDeviceMappings', 'detailedMonitoring', 'context'];
const CARRIED_FIELDS: Record<string, string[]> = {
  Provisioner: ['weight'],
  AWSNodeTemplate: CLASS_FIELDS,
  NodePool: [
    'weight',
    'limits',
    'disruption.budgets',
    'template.metadata',
    ...['requirements', 'taints', 'startupTaints'].map((name) => `template.spec.${name}`),
  ],
  EC2NodeClass: [
    ...CLASS_FIELDS,
    ...SELECTORS.map((name) => `${name}Terms`),
    'role',
    'associatePublicIPAddress',
    'instanceStorePolicy',
  ],
};

/** The field that holds this path, if the conversion leaves that field where it is and needs nothing from it. */
export function carriedField(kind: string, path: Path): Path | undefined {
  const own = (Object.hasOwn(CARRIED_FIELDS, kind) && CARRIED_FIELDS[kind]) || [];
  const fields = [...own.map(pathOf), ...['labels', 'annotations', 'namespace'].map((name) => ['metadata', name])];
  return fields.find((field) => startsWith(path, field));
}

const V1_MOVES = moves([
  ['disruption.expireAfter', 'template.spec.expireAfter'],
  ['template.spec.nodeClassRef.apiVersion', 'template.spec.nodeClassRef.group'],
]);
const ALPHA_MOVES = [...moves([['limits.resources', 'limits']]), ...MOVED_FIELDS];

/** Where a field of an old object is afterwards. Its value may have changed too. */
export function convertedPath(kind: string, path: Path, to: 'v1' | 'v1beta1'): Path {
  if (kind === 'AWSNodeTemplate' && SELECTORS.includes(String(path[1]))) {
    return ['spec', `${path[1]}Terms`, ...(path.length > 2 ? [0, 'tags', ...path.slice(2)] : [])];
  }
  const beta = kind === 'Provisioner' ? moved(path, ALPHA_MOVES) : path;
  return to === 'v1' ? moved(beta, V1_MOVES) : beta;
}

function startsWith(path: Path, start: Path): boolean {
  return start.every((step, index) => step === path[index]);
}

function moved(path: Path, table: typeof MOVED_FIELDS): Path {
  const move = table.find(({ from }) => startsWith(path, from));
  return move ? [...move.to, ...path.slice(move.from.length)] : path;
}
