-- Sends requests picked at random from a file of tab-separated method, path, token and body.
-- A "@counter" in one is replaced by eight digits, which makes every request a cache miss.
local requests, counter = {}, 0

function init(args)
  math.randomseed(1)
  for line in io.lines(args[1]) do
    local method, path, token, body = line:match("(.-)\t(.-)\t(.-)\t(.*)")
    local headers = { Authorization = "Bearer " .. token, ["Content-Type"] = "application/json" }
    local text = wrk.format(method, path, headers, body ~= "" and body or nil)
    local before, after = text:match("^(.-)@counter(.*)$")
    table.insert(requests, { before or text, after })
  end
  counter = tonumber(args[2])
end

function request()
  local parts = requests[math.random(#requests)]
  if not parts[2] then
    return parts[1]
  end
  counter = counter + 1
  return parts[1] .. string.format("%08d", counter) .. parts[2]
end

function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print(summary.requests, summary.duration, failed, latency:percentile(50), latency:percentile(99))
end
