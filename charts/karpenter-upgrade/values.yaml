image:
  # A placeholder. Build the Dockerfile, push the image to your registry, and name it here.
  repository: registry.example.com/karpenter-upgrade
  # Empty means the chart's appVersion.
  tag: ''
  # sha256:<hex>. It wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica acts, chosen by a Lease. The other takes over if it is lost.
replicas: 2

crd:
  # Uninstalling keeps the CRD, and so the record of past runs.
  install: true

aws:
  # The operator's own IAM role, for IRSA. With Pod Identity, leave it empty.
  roleArn: ''

serviceAccount:
  annotations: {}

rbac:
  # More ClusterRole rules, for a Karpenter release that holds objects of other kinds.
  extraRules: []

sources:
  # Any volume source that holds a mirror, such as {persistentVolumeClaim: {claimName: karpenter-mirror}}.
  mirrorVolume: {}
  # The mirror's folder within that volume.
  mirrorSubPath: ''
  # oci://host/path. Empty means the mirror, or else oci://public.ecr.aws/karpenter.
  chartRegistry: ''
  # A Secret of type kubernetes.io/dockerconfigjson for that registry.
  registrySecret: ''
  # A copy of Karpenter's repository, or a whole URL with {version} in it.
  templateUrl: ''
  # SHA-256 of templates that you have read, for releases newer than the operator.
  templateSha256: []

proxy:
  httpsProxy: ''
  httpProxy: ''
  # The API server and the Pod Identity agent are always added.
  noProxy: []

# PEM certificates to trust besides the public ones.
customCA:
  configMap: ''
  key: ca.crt

# A Secret with the URL of a Slack-style webhook, which is told of each change of phase.
notifications:
  secret: ''
  key: url
  # Names this cluster in each message.
  clusterName: ''

ports:
  health: 8081
  metrics: 8080

# These need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # How long each state lasts before its alert fires.
  stalledFor: 15m
  nodesHeldFor: 4h
  temporaryPolicyFor: 24h
  unhealthyFor: 15m

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: '1'

# Helm runs in the same container, so the limit covers both. The request is above the operator's idle size, and the
# limit over twice the highest peak measured: see docs/development/performance.md. On Fargate, request the limit.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

# The pods never run on Karpenter's nodes, whatever is set here.
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
priorityClassName: ''
podAnnotations: {}
podLabels: {}
extraArgs: []
extraEnv: []
