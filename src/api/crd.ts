import { z } from 'zod';
import { valueAt } from '../lib/json.ts';
import { GROUP, KIND, PLURAL } from './resource.ts';
import { specSchema } from './spec.ts';
import { statusSchema } from './status.ts';

type Schema = Record<string, unknown>;

const MAX_UNAVAILABLE_RULE = {
  rule: "type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]?|100)%$')",
  message: 'must be a number from 1 up, or a percentage from 1% to 100%',
};

const GOAL_RULE = {
  rule: 'has(self.targetVersion) || has(self.kubernetes) || (has(self.nodes) && has(self.nodes.images) && size(self.nodes.images) > 0)',
  message: 'targetVersion is required, unless kubernetes or nodes.images is set',
};

/** Kubernetes takes only structural schemas, which say open maps and int-or-string in their own way. */
function makeStructural(node: Schema): void {
  const isStringMap = valueAt(node, ['additionalProperties', 'type']) === 'string';
  if (!isStringMap) delete node.additionalProperties;
  if (node.type === 'object' && !node.properties && !isStringMap) node['x-kubernetes-preserve-unknown-fields'] = true;
  if (node.anyOf) {
    Object.assign(node, { 'x-kubernetes-int-or-string': true, 'x-kubernetes-validations': [MAX_UNAVAILABLE_RULE] });
  }
  // A section left out stays out, so that the stored spec reads as it was written.
  if (typeof node.default === 'object') delete node.default;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  for (const key of ['anyOf', 'propertyNames']) delete node[key];
}

function openApiOf(schema: z.ZodType): Schema {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => makeStructural(jsonSchema),
  });
}

const PRINTER_COLUMNS = [
  { name: 'From', type: 'string', jsonPath: '.status.fromVersion' },
  { name: 'To', type: 'string', jsonPath: '.status.targetVersion' },
  { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
  { name: 'Step', type: 'string', jsonPath: '.status.currentStep' },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  { name: 'Running', type: 'string', jsonPath: '.status.currentVersion', priority: 1 },
  { name: 'Healthy', type: 'string', jsonPath: '.status.conditions[?(@.type=="Healthy")].status', priority: 1 },
  { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
];

export function customResourceDefinition(): Schema {
  const openAPIV3Schema = {
    type: 'object',
    description: 'Takes Karpenter to one version with no node lost, and nodes to a new image or Kubernetes minor.',
    required: ['spec'],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec: {
        ...openApiOf(specSchema),
        description: 'The versions that you want, and how to get there.',
        'x-kubernetes-validations': [GOAL_RULE],
      },
      // Without this default, kstatus would call a resource that nobody has seen yet Current.
      status: {
        ...openApiOf(statusSchema),
        description: 'The progress of the run.',
        default: { observedGeneration: -1 },
      },
    },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${PLURAL}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Cluster',
      names: { kind: KIND, listKind: `${KIND}List`, plural: PLURAL, singular: KIND.toLowerCase(), shortNames: ['kup'] },
      versions: [
        {
          name: 'v1alpha1',
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: PRINTER_COLUMNS,
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}
