# A fleet, from a hub cluster. Each cluster already runs the operator, and has its kubeconfig in a Secret.
# Each has its own copy of the folder upgrade/. Raise the target in one, and in the next once that one is Ready.
# A chain of dependsOn would do that for you, but it also holds back a commit that suspends a running upgrade.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: karpenter-upgrade-canary
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./karpenter-upgrade/upgrade-canary
  interval: 10m
  retryInterval: 1m
  kubeConfig:
    secretRef: { name: canary-kubeconfig }
  prune: true
  wait: true
  timeout: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: karpenter-upgrade-staging
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./karpenter-upgrade/upgrade-staging
  interval: 10m
  retryInterval: 1m
  kubeConfig:
    secretRef: { name: staging-kubeconfig }
  prune: true
  wait: true
  timeout: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: karpenter-upgrade-production
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./karpenter-upgrade/upgrade-production
  interval: 10m
  retryInterval: 1m
  kubeConfig:
    secretRef: { name: production-kubeconfig }
  prune: true
  wait: true
  timeout: 1m
