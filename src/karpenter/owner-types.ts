// Every tool that can own Karpenter or its pools, besides plain Helm.
export { argoCdApplication } from './owners/argocd.ts';
export { fluxHelmRelease, fluxKustomization } from './owners/flux.ts';
