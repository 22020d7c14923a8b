import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { upstreamPath } from '../sandbox/upstream.ts';

const KINDS = {
  Application: ['argoproj.io/v1alpha1', 'applications', 'argo-cd/application-crd.yaml'],
  HelmRelease: ['helm.toolkit.fluxcd.io/v2', 'helmreleases', 'flux/helmreleases-crd.yaml'],
  OCIRepository: ['source.toolkit.fluxcd.io/v1', 'ocirepositories', 'flux/ocirepositories-crd.yaml'],
} as const;

export type OwnerKind = keyof typeof KINDS;

export const apiVersionOf = (kind: OwnerKind) => KINDS[kind][0];

export const collectionOf = (kind: OwnerKind, namespace: string) =>
  `/apis/${KINDS[kind][0]}/namespaces/${namespace}/${KINDS[kind][1]}`;

/** The published CRD where it is at hand, and otherwise one that takes any content. */
export function ownerCrd(kind: OwnerKind): object {
  const [apiVersion, plural, file] = KINDS[kind];
  const path = upstreamPath(...file.split('/'));
  return path ? parse(readFileSync(path, 'utf8')) : openCrd(apiVersion, kind, plural);
}

/** A CRD that takes any content. */
export function openCrd(apiVersion: string, kind: string, plural: string, subresources?: object): object {
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind, plural },
      scope: 'Namespaced',
      versions: [{ name, served: true, storage: true, schema, subresources }],
    },
  };
}
