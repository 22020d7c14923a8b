# One cluster: the operator and the upgrade. Keep Karpenter itself and its pools in other Applications.
# A commit of suspend, approvedUpTo or dryRun must arrive while a run is under way. So add no ignoreDifferences for the
# KarpenterUpgrade, and no later sync wave or hook: Argo CD would start no other sync until the upgrade had ended.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: karpenter-upgrade
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: karpenter-upgrade
  sources:
    - repoURL: registry.example.com/charts
      chart: karpenter-upgrade
      targetRevision: 0.1.0
      helm:
        valuesObject:
          image:
            repository: registry.example.com/karpenter-upgrade
          aws:
            roleArn: arn:aws:iam::111122223333:role/karpenter-upgrade
    # Your copy of the folder cluster/.
    - repoURL: https://git.example.com/platform.git
      targetRevision: main
      path: karpenter-upgrade/cluster
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [CreateNamespace=true]
