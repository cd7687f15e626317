-- wrk asks for users 0 to COUNT - 1 in turn, and prints one line of JSON. Arguments: COUNT, PATH with a %d.
local count, path, turn = 0, "", 0

function init(args)
  count, path = tonumber(args[1]), args[2]
end

function request()
  turn = turn + 1
  return wrk.format("GET", string.format(path, turn % count))
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p99_ms": %f, "errors": %d}', summary.requests,
    summary.duration / 1e6, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
