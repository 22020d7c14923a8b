-- Argo CD gives a script in its ConfigMap neither `string` nor `math`.
local status = obj.status or {}

local function holding(conditionType)
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == conditionType and condition.status == "True" then
      return condition
    end
  end
  return nil
end

-- Until then, the conditions describe an earlier target, and a later wave must not start on them.
if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator to see this change" }
end

local stalled, ready, reconciling = holding("Stalled"), holding("Ready"), holding("Reconciling")
if stalled then
  return { status = "Degraded", message = stalled.message }
end
if reconciling then
  if reconciling.reason == "OwnerFailed" then
    return { status = "Degraded", message = reconciling.message }
  end
  -- A window or a turn comes by itself. These two need a person.
  local needsPerson = reconciling.reason == "AwaitingApproval" or reconciling.reason == "AwaitingOwner"
  return { status = needsPerson and "Suspended" or "Progressing", message = reconciling.message }
end
if ready then
  return { status = "Healthy", message = ready.message }
end
return { status = obj.spec.suspend and "Suspended" or "Progressing", message = status.message or "" }
