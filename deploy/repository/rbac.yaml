# What `edit` reads in the cluster. Give your CI job's identity the group karpenter-upgrade-edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-upgrade-edit
rules:
  - apiGroups: [karpenter-upgrade.dev]
    resources: [karpenterupgrades]
    verbs: [get, list]
  # For the cluster's name, which chooses the install and starts each title. It works without this rule.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-upgrade-edit
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-upgrade-edit }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: karpenter-upgrade-edit }
---
# The change is a Secret whose name holds the run's id. The backups beside it hold Karpenter's Helm values too.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter-upgrade-edit
  namespace: karpenter-upgrade
rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter-upgrade-edit
  namespace: karpenter-upgrade
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-upgrade-edit }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: karpenter-upgrade-edit }
