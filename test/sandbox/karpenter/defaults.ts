import satisfies from 'semver/functions/satisfies.js';

const metadata = { name: 'default' };
const limits = { cpu: 100_000 };
const requirements = [
  { key: 'kubernetes.io/arch', operator: 'In', values: ['amd64'] },
  { key: 'kubernetes.io/os', operator: 'In', values: ['linux'] },
  { key: 'karpenter.sh/capacity-type', operator: 'In', values: ['on-demand'] },
  { key: 'karpenter.k8s.aws/instance-category', operator: 'In', values: ['c', 'm', 'r'] },
  { key: 'karpenter.k8s.aws/instance-generation', operator: 'Gt', values: ['2'] },
];

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: object;
}

function alphaObjects(tags: object): Manifest[] {
  return [
    {
      apiVersion: 'karpenter.k8s.aws/v1alpha1',
      kind: 'AWSNodeTemplate',
      metadata,
      spec: { subnetSelector: tags, securityGroupSelector: tags },
    },
    {
      apiVersion: 'karpenter.sh/v1alpha5',
      kind: 'Provisioner',
      metadata,
      spec: { requirements, limits: { resources: limits }, providerRef: metadata, consolidation: { enabled: true } },
    },
  ];
}

/** The class and the pool that the getting-started guide of a release makes, in the order to apply them. */
export function gettingStartedObjects(version: string, clusterName: string, alias = 'al2023@latest'): Manifest[] {
  const tags = { 'karpenter.sh/discovery': clusterName };
  if (satisfies(version, '<0.32')) return alphaObjects(tags);
  const isBeta = satisfies(version, '<1');
  const api = isBeta ? 'v1beta1' : 'v1';
  const images = isBeta ? { amiFamily: 'AL2' } : { amiSelectorTerms: [{ alias }] };
  const reference = { kind: 'EC2NodeClass', name: 'default' };
  const pool = isBeta
    ? {
        template: { spec: { requirements, nodeClassRef: { apiVersion: 'karpenter.k8s.aws/v1beta1', ...reference } } },
        disruption: { consolidationPolicy: 'WhenUnderutilized', expireAfter: '720h' },
      }
    : {
        template: {
          spec: { requirements, nodeClassRef: { group: 'karpenter.k8s.aws', ...reference }, expireAfter: '720h' },
        },
        disruption: { consolidationPolicy: 'WhenEmptyOrUnderutilized', consolidateAfter: '1m' },
      };
  return [
    {
      apiVersion: `karpenter.k8s.aws/${api}`,
      kind: 'EC2NodeClass',
      metadata,
      spec: {
        ...images,
        role: `KarpenterNodeRole-${clusterName}`,
        subnetSelectorTerms: [{ tags }],
        securityGroupSelectorTerms: [{ tags }],
      },
    },
    { apiVersion: `karpenter.sh/${api}`, kind: 'NodePool', metadata, spec: { ...pool, limits } },
  ];
}
