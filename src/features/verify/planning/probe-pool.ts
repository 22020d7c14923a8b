// Which pool a probe copies: one that is cheap, ordinary and known to work.
import { z } from 'zod';
import { classNameOf } from '../../../karpenter/conversion/names.ts';
import { NODE_POOL } from '../../../karpenter/names.ts';
import { hasReached } from '../../../karpenter/releases.ts';
import { requirementSchema } from '../../../karpenter/requirements.ts';
import { asList, asMap } from '../../../karpenter/values/tree.ts';
import { valueAt, type JsonObject } from '../../../lib/json.ts';
import { amountOf } from '../../../lib/units.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import type { PlanContext } from '../../check.ts';

const ACCELERATED_FAMILY = /^(p|g|gr|inf|trn|dl|f|vt)(\d|$)/;
const ACCELERATOR_KEY = /\/instance-(gpu|accelerator)-/;
const LARGEST_ORDINARY_CPUS = 16;
const METAL_CPUS = 96;

function nodeSpecOf({ kind, spec }: ConfigObject): JsonObject {
  return kind === NODE_POOL.kind ? asMap(valueAt(spec, ['template', 'spec'])) : spec;
}

const requirementsOf = (pool: ConfigObject): z.infer<typeof requirementSchema>[] =>
  z.array(requirementSchema).catch([]).parse(nodeSpecOf(pool).requirements);

/** Whether one of these labels must have a value that passes the test. */
function isLimitedTo(pool: ConfigObject, key: RegExp, test: (value: string) => boolean): boolean {
  return requirementsOf(pool).some((term) => key.test(term.key) && term.operator === 'In' && term.values?.every(test));
}

function cpusOfSize(typeOrSize: string): number {
  const size = typeOrSize.split('.').at(-1) ?? '';
  if (size.startsWith('metal')) return METAL_CPUS;
  return size.endsWith('xlarge') ? 4 * (Number.parseInt(size, 10) || 1) : 2;
}

/** The CPUs of the smallest instance that the pool allows, which is the one that Karpenter gives the probe. */
function fewestCpus(pool: ConfigObject): number {
  const bounds = requirementsOf(pool).map(({ key, operator, values = [] }) => {
    if (/\/instance-(type|size)$/.test(key) && operator === 'In') return Math.min(...values.map(cpusOfSize));
    if (!key.endsWith('/instance-cpu') || !['In', 'Gt', 'Gte'].includes(operator)) return 0;
    return Math.min(...values.map(Number)) + Number(operator === 'Gt');
  });
  return Math.max(2, ...bounds);
}

/** What makes a pool's nodes costly or scarce; undefined for an ordinary pool. */
export function whyUnusual(pool: ConfigObject): string | undefined {
  const needsAccelerator =
    isLimitedTo(pool, /\/instance-(type|family|category)$/, (value) => ACCELERATED_FAMILY.test(value)) ||
    requirementsOf(pool).some(({ key, operator }) => ACCELERATOR_KEY.test(key) && /^(In|Exists|Gte?)$/.test(operator));
  if (needsAccelerator) return 'instances with accelerators';
  if (isLimitedTo(pool, /\/capacity-type$/, (value) => value === 'reserved')) return 'reserved capacity';
  if (isLimitedTo(pool, /^kubernetes\.io\/os$/, (value) => value === 'windows')) return 'Windows nodes';
  const cpus = fewestCpus(pool);
  return cpus > LARGEST_ORDINARY_CPUS ? `instances of ${cpus} CPUs or more` : undefined;
}

/** The probe's copy has no limits, so it would launch what the pool's owner has forbidden. */
function isSwitchedOff({ kind, spec }: ConfigObject): boolean {
  const limits = asMap(kind === NODE_POOL.kind ? spec.limits : valueAt(spec, ['limits', 'resources']));
  return spec.replicas === 0 || ['cpu', 'memory', 'nodes'].some((resource) => amountOf(limits[resource]) === 0);
}

export const hasNodes = ({ status }: ConfigObject): boolean => amountOf(valueAt(status, ['resources', 'cpu'])) > 0;

interface Choice {
  /** `spec.verify.probe.nodePool`. It is copied even if it is switched off. */
  named: string | undefined;
  /** The pool that the plan named. */
  planned?: string;
  canLaunch: (pool: ConfigObject) => boolean;
}

/** The pools that may be copied, best first. */
export function poolsToCopy(pools: ConfigObject[], { named, planned, canLaunch }: Choice): ConfigObject[] {
  const rankOf = (pool: ConfigObject): number[] => [
    Number(pool.kind !== NODE_POOL.kind),
    Number(pool.metadata.name !== planned),
    Number(whyUnusual(pool) !== undefined),
    Number(!hasNodes(pool)),
    Number(asList(nodeSpecOf(pool).taints).length > 0),
    fewestCpus(pool),
  ];
  const compare = (a: ConfigObject, b: ConfigObject): number => {
    const other = rankOf(b);
    const differences = rankOf(a).map((rank, index) => rank - (other[index] ?? 0));
    return differences.find(Boolean) ?? 0;
  };
  return pools
    .filter((pool) => (named === undefined ? !isSwitchedOff(pool) : pool.metadata.name === named))
    .filter((pool) => !pool.metadata.deletionTimestamp && canLaunch(pool))
    .sort(compare);
}

/** The pool that a hop's probe will copy, as far as can be told now. A Provisioner stands for its successor. */
export function plannedProbePool({ cluster, spec }: PlanContext, hop: string): ConfigObject | undefined {
  const isUnready = ({ status }: ConfigObject): boolean =>
    status.conditions.some(({ type, status }) => type === 'Ready' && status !== 'True');
  const classes = cluster.classes.filter((nodeClass) => !isUnready(nodeClass)).map(({ metadata }) => metadata.name);
  const isReady = (pool: ConfigObject): boolean =>
    pool.kind !== NODE_POOL.kind || (!isUnready(pool) && classes.includes(classNameOf(pool.raw)));
  const failing = new Set(
    [...cluster.claims, ...cluster.machines].filter((claim) => claim.launchFailure).map(({ pool }) => pool),
  );
  return poolsToCopy([...(hasReached(hop, 'alpha+beta') ? cluster.pools : []), ...cluster.provisioners], {
    named: spec.verify.probe.nodePool,
    canLaunch: (pool) => isReady(pool) && !failing.has(pool.metadata.name),
  })[0];
}
