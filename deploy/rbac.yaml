# Generated from charts/karpenter-upgrade by `npm run generate`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karpenter-upgrade
  namespace: "karpenter-upgrade"
  labels:
    app.kubernetes.io/name: karpenter-upgrade
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-upgrade
  labels:
    app.kubernetes.io/name: karpenter-upgrade
    app.kubernetes.io/version: "0.1.0"
rules:
  # Its own resource. The patch is for the finalizer; the spec is never written.
  - apiGroups: [karpenter-upgrade.dev]
    resources: [karpenterupgrades]
    verbs: [get, list, watch, patch]
  # Progress and findings.
  - apiGroups: [karpenter-upgrade.dev]
    resources: [karpenterupgrades/status]
    verbs: [get, patch, update]
  # Its own Events, and the reason why a pod or a node does not start.
  - apiGroups: ['', events.k8s.io]
    resources: [events]
    verbs: [list, create, patch]

  # Helm: what Karpenter's chart holds, in whichever namespace it runs. Later charts drop some of these objects,
  # and Helm keeps its release records in Secrets.
  - apiGroups: ['']
    resources: [configmaps, secrets]
    verbs: [get, list, create, update, patch, delete]
  # Helm: no chart drops these, so they cannot be deleted.
  - apiGroups: ['']
    resources: [serviceaccounts, services]
    verbs: [get, list, create, patch]
  # Helm: the controller itself, which cannot be deleted either.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch]
  # Helm: the controller's own budget. The workloads' budgets are read before a node is drained.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, create, patch]
  # Helm: the chart's optional ServiceMonitor.
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [get, list, create, patch, delete]
  # Helm: six releases run a Job as a hook.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  # Helm: Karpenter's roles, which grant rights that the operator lacks. Their names follow the release's name.
  # Whoever may escalate and bind can become cluster admin, so guard this ServiceAccount as you would one.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [get, list, create, patch, delete, escalate, bind]
  # Helm: the bindings of those roles.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [get, list, create, patch, delete]
  # Helm: charts before 1.0 have admission webhooks. RBAC cannot limit a list or a create by name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, create]
  # Left behind, these would reject every write to Karpenter's objects. 0.27.3 drops the first, and 1.0 the rest.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames:
      - defaulting.webhook.karpenter.sh
      - defaulting.webhook.karpenter.k8s.aws
      - validation.webhook.karpenter.sh
      - validation.webhook.config.karpenter.sh
      - validation.webhook.karpenter.k8s.aws
    verbs: [patch, delete]

  # Later releases add CRDs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create]
  # Karpenter's CRDs are adopted and upgraded, and their storedVersions trimmed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions, customresourcedefinitions/status]
    resourceNames:
      - provisioners.karpenter.sh
      - machines.karpenter.sh
      - awsnodetemplates.karpenter.k8s.aws
      - nodepools.karpenter.sh
      - nodeclaims.karpenter.sh
      - ec2nodeclasses.karpenter.k8s.aws
      - nodeoverlays.karpenter.sh
      - capacitybuffers.autoscaling.x-k8s.io
    verbs: [get, update, patch]
  # Deleting a CRD deletes its objects, and so their nodes. Only the alpha ones may go.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [provisioners.karpenter.sh, machines.karpenter.sh, awsnodetemplates.karpenter.k8s.aws]
    verbs: [delete]

  # Karpenter's objects are backed up and converted. A probe and a node replacement create and delete them.
  # A long list of claims is kept up to date by short watches.
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims, provisioners, machines]
    verbs: [get, list, watch, create, patch, delete]
  # A replacement's claim is owned by its pool, which some clusters allow only with this.
  - apiGroups: [karpenter.sh]
    resources: [nodepools/finalizers]
    verbs: [update]
  # Classes are converted and split. Alpha ones are deleted once replaced, and a new one when its hop is undone.
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses, awsnodetemplates]
    verbs: [get, list, watch, create, patch, delete]
  # An empty patch of the status makes the API server store an object in the new version.
  - apiGroups: [karpenter.sh]
    resources: [nodepools/status, nodeclaims/status, provisioners/status, machines/status]
    verbs: [get, patch]
  # The same, for classes.
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses/status, awsnodetemplates/status]
    verbs: [get, patch]

  # Nodes are held, released and cordoned, and deleted when they are replaced.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  # A drain evicts, so that it honours PodDisruptionBudgets.
  - apiGroups: ['']
    resources: [pods/eviction]
    verbs: [create]
  # Karpenter's Lease shows that a new pod leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  # Releases before 0.33 leave these behind.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      - webhook.configmapwebhook.00-of-01
      - webhook.defaultingwebhook.00-of-01
      - webhook.validationwebhook.00-of-01
      - webhook.webhookcertificates.00-of-01
    verbs: [delete]

  # Checks: what runs on the nodes, and whether Karpenter's Service has a pod behind it.
  - apiGroups: ['']
    resources: [pods, endpoints, namespaces]
    verbs: [get, list]
  # Checks: workloads that rely on a label or an annotation that a release drops.
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [get, list]
  # Checks: the same, for workloads that have no pod just now.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list]
  # Checks: the successor of Endpoints.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  # Checks: a policy that would cut the API server off from the conversion webhook.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list]

  # What Argo CD owns is published as a change to its Application, which is only ever read.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list]
  # The same, for Flux.
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list]
  # A Kustomization's inventory says whether Git still holds v1beta1 pools.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get]
  # A HelmRelease may take its chart's version from its source.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmrepositories, ocirepositories, helmcharts, gitrepositories]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-upgrade
  labels:
    app.kubernetes.io/name: karpenter-upgrade
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: karpenter-upgrade
subjects:
  - kind: ServiceAccount
    name: karpenter-upgrade
    namespace: "karpenter-upgrade"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter-upgrade
  namespace: "karpenter-upgrade"
  labels:
    app.kubernetes.io/name: karpenter-upgrade
    app.kubernetes.io/version: "0.1.0"
rules:
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
  # The probe's pod, which makes Karpenter launch a node.
  - apiGroups: ['']
    resources: [pods]
    verbs: [create, delete]
  # Backups and undo data. The ClusterRole covers these too, for Helm's sake.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter-upgrade
  namespace: "karpenter-upgrade"
  labels:
    app.kubernetes.io/name: karpenter-upgrade
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: karpenter-upgrade
subjects:
  - kind: ServiceAccount
    name: karpenter-upgrade
    namespace: "karpenter-upgrade"
