# A fleet. Label each cluster's Secret with karpenter-upgrade.dev/stage, and give each cluster a folder in Git.
# Every commit reaches its cluster at once, so start the clusters of one stage, and those of the next once they are Healthy.
# A RollingSync strategy would do that for you, but it also holds back a commit that suspends a running upgrade.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: karpenter-upgrade
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusters:
        selector:
          matchExpressions:
            - key: karpenter-upgrade.dev/stage
              operator: In
              values: [canary, staging, production]
  syncPolicy:
    # Otherwise, taking a cluster's label away would delete its operator, perhaps in the middle of a run.
    preserveResourcesOnDeletion: true
  template:
    metadata:
      name: 'karpenter-upgrade-{{ .nameNormalized }}'
      labels:
        karpenter-upgrade.dev/stage: '{{ index .metadata.labels "karpenter-upgrade.dev/stage" }}'
    spec:
      project: default
      destination:
        server: '{{ .server }}'
        namespace: karpenter-upgrade
      sources:
        # With Pod Identity, every cluster takes the same values.
        - repoURL: registry.example.com/charts
          chart: karpenter-upgrade
          targetRevision: 0.1.0
          helm:
            valuesObject:
              image:
                repository: registry.example.com/karpenter-upgrade
        # A copy of the folder cluster/ for each cluster, so that each starts by a commit of its own.
        - repoURL: https://git.example.com/platform.git
          targetRevision: main
          path: 'karpenter-upgrade/{{ .nameNormalized }}'
      syncPolicy:
        automated:
          selfHeal: true
        syncOptions: [CreateNamespace=true]
