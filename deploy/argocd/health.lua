-- Argo CD's health check for a Provider, a NodeGroup or a NodeClass.
-- A Provider whose new plugin was rejected shows as Degraded, although the old plugin still serves.
--
-- To install it:
--   for kind in Provider NodeGroup NodeClass; do
--     kubectl -n argocd patch configmap argocd-cm --type=merge --patch "$(jq -n --rawfile check deploy/argocd/health.lua \
--       --arg key "resource.customizations.health.cloudplug.dev_$kind" '{data: {($key): $check}}')"
--   done
local passing = { Creating = true, Deleting = true, Loading = true, NotRead = true, NotSynced = true, ProviderNotServing = true }

local current = {}
for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
  if condition.observedGeneration == obj.metadata.generation then
    current[condition.type] = condition
  end
end

-- A Provider whose new plugin was refused is still Ready, with the old one.
for _, kind in ipairs(obj.kind == "Provider" and { "PluginLoaded", "Ready" } or { "Ready" }) do
  local condition = current[kind]
  if condition == nil then
    return { status = "Progressing", message = "cloudplug has not seen this change yet" }
  end
  if condition.status ~= "True" then
    local status = passing[condition.reason] and "Progressing" or "Degraded"
    return { status = status, message = condition.reason .. ": " .. condition.message }
  end
end
return { status = "Healthy", message = current.Ready.message }
