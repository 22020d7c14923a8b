#!/bin/sh
# Lifts the holds of karpenter-upgrade when its operator cannot run. It uses kubectl's current context.
# A do-not-disrupt annotation that you set yourself stays. docs/troubleshooting.md says when to use this.
set -eu

label=karpenter-upgrade.dev/held-by
annotation=karpenter.sh/do-not-disrupt
earlier=karpenter-upgrade.dev/earlier-do-not-disrupt

# Everything is read before the first write, so a cluster that cannot be read keeps all its holds.
crds=$(kubectl get crds -o name)
yours=''
for kind in $(echo "$crds" | sed -nE 's#.*/((nodeclaims|machines)\.karpenter\.sh)$#\1#p'); do
  yours="$yours $(kubectl get "$kind" -l "!$label" \
    -o jsonpath='{.items[?(@.metadata.annotations.karpenter\.sh/do-not-disrupt=="true")].status.nodeName}')"
done
# A field manager that sets the annotation without any mark of the operator is one of yours.
managers=$(kubectl get nodes -l "$label" --show-managed-fields -o go-template \
  --template '{{range .items}}{{$node := .metadata.name}}{{range .metadata.managedFields}}{{$node}} {{.fieldsV1}}{{"\n"}}{{end}}{{end}}')
yours="$yours $(echo "$managers" | awk '/f:karpenter.sh\/do-not-disrupt/ && !/f:karpenter-upgrade.dev\// { print $1 }')"
yours=" $(echo "$yours" | tr '\n' ' ') "

for node in $(echo "$managers" | awk '{ print $1 }' | sort -u); do
  case "$yours" in *" $node "*)
    echo "node/$node keeps your own $annotation"
    kubectl annotate node "$node" "$earlier-" >/dev/null
    kubectl label node "$node" "$label-"
    ;;
  esac
done

changed=$(kubectl get nodes -l "$label" \
  -o jsonpath='{.items[?(@.metadata.annotations.karpenter-upgrade\.dev/earlier-do-not-disrupt)].metadata.name}')
for node in $changed; do
  value=$(kubectl get node "$node" -o jsonpath='{.metadata.annotations.karpenter-upgrade\.dev/earlier-do-not-disrupt}')
  kubectl annotate node "$node" --overwrite "$annotation=$value" "$earlier-"
  kubectl label node "$node" "$label-"
done

kubectl annotate nodes -l "$label" "$annotation-"
kubectl label nodes -l "$label" "$label-"
