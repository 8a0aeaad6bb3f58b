-- A child counts as healthy only when it has finished syncing its current spec.
local function blank(value)
  return value == nil or value == false or value == ""
end

local function same(a, b)
  if type(a) ~= "table" and type(b) ~= "table" then
    return a == b or (blank(a) and blank(b))
  end
  a, b = a or {}, b or {}
  if type(a) ~= "table" or type(b) ~= "table" then
    return false
  end
  for key, value in pairs(a) do
    if not same(value, b[key]) then return false end
  end
  for key, value in pairs(b) do
    if not same(a[key], value) then return false end
  end
  return true
end

local status = obj.status or {}
local sync = status.sync or {}
local health = (status.health or {}).status
local phase = (status.operationState or {}).phase
local compared = sync.comparedTo or {}

-- A child that may not prune stays out of sync over what has left git. That holds nothing back.
local synced = sync.status == "Synced"
if sync.status == "OutOfSync" and not ((obj.spec.syncPolicy or {}).automated or {}).prune then
  synced = true
  for _, resource in ipairs(status.resources or {}) do
    if resource.status == "OutOfSync" and not resource.requiresPruning then synced = false end
  end
end

if obj.operation ~= nil or phase == "Running" or phase == "Terminating" then
  return { status = "Progressing", message = "Syncing" }
end
if not same(compared.source, obj.spec.source) or not same(compared.sources, obj.spec.sources) then
  return { status = "Progressing", message = "Waiting for the new spec to be compared" }
end
if health == "Degraded" then
  return { status = "Degraded", message = "An object is degraded" }
end
if not synced and (phase == "Failed" or phase == "Error") then
  return { status = "Degraded", message = "The last sync failed" }
end
if synced and health == "Healthy" then
  return { status = "Healthy", message = "Synced and healthy" }
end
return { status = "Progressing", message = "Waiting to be synced and healthy" }
