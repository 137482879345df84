-- Sends requests picked at random from a file of tab-separated method, path, token, body and
-- any more headers. "@digits@" becomes as many digits, and "@enough_blanks@" as much JSON
-- whitespace, never twice the same: either makes a request a cache miss.
local requests, counter = {}, 0
local BLANKS = { [0] = " ", "\t", "\n", "\r" }
local FILLERS = {
  ["@digits@"] = function(number)
    return string.format("%08d", number)
  end,
  ["@enough_blanks@"] = function(number)
    local blanks = {}
    for place = 1, #"@enough_blanks@" do
      blanks[place], number = BLANKS[number % 4], math.floor(number / 4)
    end
    return table.concat(blanks)
  end,
}

function init(args)
  math.randomseed(1)
  for line in io.lines(args[1]) do
    local method, path, token, body, more = line:match("(.-)\t(.-)\t(.-)\t([^\t]*)(.*)")
    local headers = { Authorization = "Bearer " .. token, ["Content-Type"] = "application/json" }
    for name, value in more:gmatch("\t(.-): ([^\t]*)") do
      headers[name] = value
    end
    local text = wrk.format(method, path, headers, body ~= "" and body or nil)
    local before, mark, after = text:match("^(.-)(@[%l_]+@)(.*)$")
    table.insert(requests, { before or text, FILLERS[mark], after })
  end
  counter = tonumber(args[2])
end

function request()
  local before, fill, after = unpack(requests[math.random(#requests)], 1, 3)
  counter = counter + 1
  return fill and before .. fill(counter) .. after or before
end

function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print(summary.requests, summary.duration, failed, latency:percentile(50), latency:percentile(99))
end
