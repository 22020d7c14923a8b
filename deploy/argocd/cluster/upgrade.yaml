apiVersion: karpenter-upgrade.dev/v1alpha1
kind: KarpenterUpgrade
metadata:
  name: karpenter
  annotations:
    argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true
spec:
  targetVersion: '1.14'
  # Read the plan in the status, then remove this line.
  dryRun: true
