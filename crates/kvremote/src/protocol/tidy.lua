-- One short step of tidying a partition: removes some keys of a cleared generation or, once
-- nothing is left, lets the head expire. Any part of a step can be done again.

local head_key, stem = KEYS[1], KEYS[2]
local fence, memory_ms = ARGV[1], ARGV[2]
local IN_USE, SWEEPING, RETIRED = 0, 1, 2
local KEYS_PER_STEP = 256
local call = redis.call

local live, mark, generation, swept = unpack(call('HMGET', head_key, 'live', 'mark', 'generation', 'swept'))
swept = swept or '0'
if tonumber(swept) < tonumber(generation or 0) then
  local directory = stem .. swept
  local found = call('HRANDFIELD', directory, KEYS_PER_STEP, 'WITHVALUES')
  for i = 1, #found, 2 do
    call('UNLINK', directory .. ':' .. found[i + 1] .. found[i])
    call('HDEL', directory, found[i])
  end
  if call('EXISTS', directory) == 0 then call('HSET', head_key, 'swept', swept + 1) end
  return SWEEPING
end
if live == '1' or (mark or ''):find('^moving') then return IN_USE end

-- A new id fails any first commit that is on its way, whose client then registers anew.
call('HSET', head_key, 'id', fence, 'mark', '')
call('PEXPIRE', head_key, memory_ms)
return RETIRED
