-- A hop that moves nodes waits inside a step, after its first wave.
for _, step in ipairs((obj.status or {}).steps or {}) do
  if step.name == "MoveNodes" and step.state == "Waiting" then
    for _, entry in ipairs(obj.metadata.managedFields or {}) do
      local nodes = ((entry.fieldsV1 or {})["f:spec"] or {})["f:nodes"] or {}
      if entry.manager == "argocd-controller" and nodes["f:approvedHops"] then
        error("Git sets spec.nodes.approvedHops. To approve the next waves, add " .. step.hop .. " there.", 0)
      end
    end
    local approved = obj.spec.nodes.approvedHops or {}
    approved[#approved + 1] = step.hop
    obj.spec.nodes.approvedHops = approved
    return obj
  end
end

-- Self-healing would put Git's value back, but the run would have gone on by then.
for _, entry in ipairs(obj.metadata.managedFields or {}) do
  if entry.manager == "argocd-controller" and ((entry.fieldsV1 or {})["f:spec"] or {})["f:approvedUpTo"] then
    error("Git sets spec.approvedUpTo. To approve the next hop, raise it there.", 0)
  end
end

-- The next hop follows the running version on the route. Before the first hop, that version is not on it.
local status = obj.status or {}
local route = status.route or {}
local nextHop = route[1]
for index, version in ipairs(route) do
  if version == status.currentVersion then
    nextHop = route[index + 1]
  end
end

-- An unset approvedUpTo approves every hop, so it is never cleared.
if nextHop ~= nil then
  obj.spec.approvedUpTo = nextHop
end
return obj
