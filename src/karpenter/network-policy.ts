import { z } from 'zod';
import { selectorSchema, selects } from './requirements.ts';

const portSchema = z.object({
  protocol: z.string().default('TCP'),
  port: z.union([z.number(), z.string()]).optional(),
  endPort: z.number().optional(),
});
const ruleSchema = z.object({
  from: z.array(z.object({ ipBlock: z.unknown().optional() })).default([]),
  ports: z.array(portSchema).default([]),
});

export const networkPolicySchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({
    podSelector: selectorSchema.prefault({}),
    policyTypes: z.array(z.string()).default(['Ingress']),
    ingress: z.array(ruleSchema).default([]),
  }),
});

export type NetworkPolicy = z.infer<typeof networkPolicySchema>;

export interface Listener {
  labels: Record<string, string>;
  port: number;
  portName: string;
}

/**
 * The policies that shut the API server out of a pod's port; none if any of them lets it in. The API server is no pod,
 * so only a rule for everyone or for an address block can admit it. A block gets the benefit of the doubt.
 */
export function policiesShuttingOut(policies: NetworkPolicy[], listener: Listener): string[] {
  const ofIngress = policies.filter(({ spec }) => spec.policyTypes.includes('Ingress'));
  const applying = ofIngress.filter(({ spec }) => selects(spec.podSelector, listener.labels));
  const admits = ({ from, ports }: z.infer<typeof ruleSchema>): boolean =>
    (from.length === 0 || from.some(({ ipBlock }) => ipBlock)) &&
    (ports.length === 0 || ports.some((port) => covers(port, listener)));
  return applying.some(({ spec }) => spec.ingress.some(admits)) ? [] : applying.map(({ metadata }) => metadata.name);
}

function covers({ protocol, port, endPort }: z.infer<typeof portSchema>, listener: Listener): boolean {
  if (protocol !== 'TCP') return false;
  if (typeof port === 'number') return port <= listener.port && listener.port <= (endPort ?? port);
  return port === undefined || port === listener.portName;
}
