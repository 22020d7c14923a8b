-- Self-healing would put Git's value back, but the run would have gone on by then.
for _, entry in ipairs(obj.metadata.managedFields or {}) do
  if entry.manager == "argocd-controller" and ((entry.fieldsV1 or {})["f:spec"] or {})["f:suspend"] then
    error("Git sets spec.suspend. To resume, remove it there.", 0)
  end
end

obj.spec.suspend = false
return obj
