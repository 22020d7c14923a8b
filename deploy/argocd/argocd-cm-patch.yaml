# Generated from deploy/argocd/lua by `npm run generate`. Do not edit.
data:
  resource.customizations.health.karpenter-upgrade.dev_KarpenterUpgrade: |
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
  resource.customizations.actions.karpenter-upgrade.dev_KarpenterUpgrade: |
    discovery.lua: |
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
    definitions:
      - name: approve-next-hop
        action.lua: |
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
      - name: resume
        action.lua: |
          -- Self-healing would put Git's value back, but the run would have gone on by then.
          for _, entry in ipairs(obj.metadata.managedFields or {}) do
            if entry.manager == "argocd-controller" and ((entry.fieldsV1 or {})["f:spec"] or {})["f:suspend"] then
              error("Git sets spec.suspend. To resume, remove it there.", 0)
            end
          end

          obj.spec.suspend = false
          return obj
      - name: retry
        action.lua: |
          -- Any new value starts a retry, and the resource's version never repeats.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["karpenter-upgrade.dev/retry"] = "argocd-" .. obj.metadata.resourceVersion
          return obj
      - name: suspend
        action.lua: |
          obj.spec.suspend = true
          return obj
