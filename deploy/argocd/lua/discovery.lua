local status = obj.status or {}
local suspended = obj.spec.suspend == true

-- A brake that Git has set is lifted in Git.
local fromGit = {}
for _, entry in ipairs(obj.metadata.managedFields or {}) do
  if entry.manager == "argocd-controller" then
    for field in pairs((entry.fieldsV1 or {})["f:spec"] or {}) do
      fromGit[field] = true
    end
  end
end

-- A second click, before the operator has seen the first, must not approve or retry again.
local awaitsApproval = false
if status.observedGeneration == obj.metadata.generation then
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == "Reconciling" and condition.status == "True" then
      awaitsApproval = condition.reason == "AwaitingApproval"
    end
  end
end
local approvalInGit = fromGit["f:approvedUpTo"] == true and status.currentStep ~= "MoveNodes"
local token = (obj.metadata.annotations or {})["karpenter-upgrade.dev/retry"]
local retryPending = token ~= nil and token ~= status.lastHandledRetry
local failed = status.phase == "Failed" or status.phase == "RolledBack"

return {
  ["suspend"] = { disabled = suspended, displayName = "Suspend", iconClass = "fa fa-fw fa-pause" },
  ["resume"] = {
    disabled = not suspended or fromGit["f:suspend"] == true,
    displayName = "Resume",
    iconClass = "fa fa-fw fa-play",
  },
  ["retry"] = { disabled = retryPending or not failed, displayName = "Retry", iconClass = "fa fa-fw fa-redo" },
  ["approve-next-hop"] = {
    disabled = not awaitsApproval or approvalInGit,
    displayName = "Approve next hop",
    iconClass = "fa fa-fw fa-step-forward",
  },
}
