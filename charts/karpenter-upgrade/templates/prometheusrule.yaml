{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "karpenter-upgrade.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    # Each rule drops the pod's labels, so that a change of leader does not restart its clock.
    - name: karpenter-upgrade
      rules:
        - alert: KarpenterUpgradeStalled
          # A blocked dry run has changed nothing, and holds nothing up.
          expr: |
            max by (cluster, name, phase) (karpenter_upgrade_phase{phase=~"Blocked|Failed|RolledBack"}) == 1
            unless on (cluster, name) karpenter_upgrade_info{dry_run="true"}
          for: {{ .Values.prometheusRule.stalledFor }}
          labels:
            severity: warning
          annotations:
            summary: {{ `KarpenterUpgrade {{ $labels.name }} is {{ $labels.phase }}.` }}
            description: It needs a person. Run karpenter-upgrade status for the cause and the remedy.
        - alert: KarpenterUpgradeNodesHeldTooLong
          expr: max by (cluster, name) (karpenter_upgrade_held_nodes) > 0
          for: {{ .Values.prometheusRule.nodesHeldFor }}
          labels:
            severity: warning
          annotations:
            summary: {{ `KarpenterUpgrade {{ $labels.name }} still holds {{ $value }} nodes.` }}
            description: Karpenter neither consolidates nor replaces held nodes. Finish, retry or delete the upgrade.
        - alert: KarpenterUpgradeTemporaryPolicyLeft
          # A run that is under way, or waits between hops, still needs its policies.
          expr: |
            max by (cluster, name) (karpenter_upgrade_temporary_policies) > 0
            unless on (cluster, name) karpenter_upgrade_phase{phase=~"Pending|Running|Waiting"} == 1
          for: {{ .Values.prometheusRule.temporaryPolicyFor }}
          labels:
            severity: info
          annotations:
            summary: {{ `KarpenterUpgrade {{ $labels.name }} has left a temporary IAM policy attached.` }}
            description: Karpenter may depend on it. Give its role the same rights for good before you remove it.
        - alert: KarpenterUpgradeInstallUnhealthy
          # A run that failed or was rolled back has an alert of its own.
          expr: |
            min by (cluster, name) (karpenter_upgrade_healthy) == 0
            unless on (cluster, name) karpenter_upgrade_phase{phase=~"Failed|RolledBack"} == 1
          # helm upgrade --reuse-values does not bring a value that the earlier chart lacked.
          for: {{ .Values.prometheusRule.unhealthyFor | default "15m" }}
          labels:
            severity: warning
          annotations:
            summary: {{ `The Karpenter install of KarpenterUpgrade {{ $labels.name }} is not sound.` }}
            description: Run karpenter-upgrade check for the cause and the remedy.
{{- end }}
