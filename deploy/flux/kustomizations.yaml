# One cluster: the operator, the upgrade, and the v1 pools. The paths name your copies of the folders here.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: karpenter-upgrade-operator
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./karpenter-upgrade/operator
  interval: 10m
  retryInterval: 1m
  prune: true
  wait: true
  timeout: 5m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: karpenter-upgrade
  namespace: flux-system
spec:
  # No dependsOn: it would hold back a commit that suspends the run. Flux tries again until the operator's CRD is there.
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./karpenter-upgrade/upgrade
  interval: 10m
  retryInterval: 1m
  prune: true
  # Ready once the upgrade is. A time-out does not disturb the run: Flux looks again, and picks up new commits.
  wait: true
  timeout: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: karpenter-pools
  namespace: flux-system
spec:
  dependsOn: [{ name: karpenter-upgrade }]
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./karpenter-upgrade/pools
  interval: 10m
  retryInterval: 1m
  prune: false
  wait: true
  timeout: 5m
