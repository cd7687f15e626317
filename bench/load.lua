-- The requests of bench/load.py, whose `Load` gives the arguments. It prints one line of JSON.
local path, name, users, skewed, writes, batch, pause
local items, turn = {}, 0

function init(args)
  path, name, users, skewed = args[1], args[2], tonumber(args[3]), args[4] == "True"
  writes, batch, pause = tonumber(args[5]), tonumber(args[6]), tonumber(args[7])
  for item in io.lines(args[8]) do items[#items + 1] = item end
  math.randomseed(tonumber(args[9]))
  turn = tonumber(args[10])
  if pause == 0 then delay = nil end
end

local function user()
  turn = turn + 1
  return string.format(name, skewed and math.floor((users + 1) ^ math.random()) - 1 or turn % users)
end

function delay()
  return -pause * math.log(1 - math.random())
end

function request()
  if math.random() >= writes then return wrk.format("GET", string.format(path, user())) end
  local likes = {}
  for n = 1, batch do
    likes[n] = string.format('{"user": "%s", "item": "%s"}', user(), items[math.random(#items)])
  end
  local body = batch == 1 and likes[1] or "[" .. table.concat(likes, ",") .. "]"
  return wrk.format("POST", "/interactions", nil, body)
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p99_ms": %f, "errors": %d}', summary.requests,
    summary.duration / 1e6, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
