-- Reads a partition, and commits a batch if the partition is as the batch took it to be.
--
-- A script that fails is not rolled back, so all that can fail comes before the first write of
-- data. Turns only make clients fair to each other: the check of the head alone keeps data right.

local head_key, stem = KEYS[1], KEYS[2]
local client, expected, serial, mark, turn, lease_ms, confirmed, memory_ms = unpack(ARGV, 1, 8)
local FIRST_STEP = 9
local READ, TOUCHED, COMMITTED, REPEATED, BUSY, REQUEUED = 0, 1, 2, 3, 4, 5
local call = redis.call

local head = call('HMGET', head_key, 'id', 'live', 'mark', 'generation', 'swept')
local id, generation = head[1] or '', head[4] or '0'
local directory = stem .. generation
local did, queue, lease = stem .. 'did:' .. client, stem .. 'queue', stem .. 'lease'
local is_commit = serial ~= ''

-- A write that changes nothing, so that this connection's WAIT covers all before it.
local function touch()
  call('HSET', head_key, 'id', id)
end

-- Each commit gives the head an id that it never had, so one that is as expected rules out a repeat.
local may_repeat = is_commit and (id ~= expected or id == '')
if may_repeat and tonumber(call('GET', did) or 0) >= tonumber(serial) then
  if head[1] then touch() end
  return { REPEATED, head, {} }
end

-- Turns. The first client in the queue has the turn, for as long as the lease lasts.

-- The holder, its successor, and whether a third waits.
local line = (is_commit or turn ~= '') and call('LRANGE', queue, '0', '2') or {}

local function pass_turn(is_requeued)
  if is_requeued then call('LMOVE', queue, queue, 'LEFT', 'RIGHT') else call('LPOP', queue) end
  if not line[2] then return call('UNLINK', lease) end
  local wake = stem .. 'wake:' .. line[2]
  call('SET', lease, '', 'PX', lease_ms)
  call('RPUSH', wake, '')
  call('PEXPIRE', wake, lease_ms)
end

local wants_turn = turn == 'take' or turn == 'woken'
if turn == 'release' or (line[1] ~= client and (line[1] or wants_turn)) then
  -- Turns mean nothing after a restart or a failover, and are not worth a sync.
  redis.set_repl(redis.REPL_NONE)
  if line[1] and line[1] ~= client and call('EXISTS', lease) == 0 then
    pass_turn()
    line = call('LRANGE', queue, '0', '2')
  end
  if turn == 'release' then
    if line[1] == client then pass_turn() else call('LREM', queue, 1, client) end
    call('UNLINK', stem .. 'wake:' .. client)
    return { READ, head, {} }
  end
  if line[1] ~= client and (line[1] or wants_turn) then
    if not call('LPOS', queue, client) then call('RPUSH', queue, client) end
    call('PEXPIRE', queue, memory_ms)
    if line[1] then return { BUSY, head, {} } end
    line = { client }
  end
  -- A turn that came this way has no fresh lease.
  if wants_turn then turn = 'take' end
  redis.set_repl(redis.REPL_ALL)
end

-- Gives the verb, the name and the bounds of the arguments of each step from `at` up to an END.
local function steps(at)
  return function()
    local verb, name, first = ARGV[at], ARGV[at + 1], at + 3
    if verb == 'END' then return nil end
    at = first + ARGV[at + 2]
    return verb, name, first, at - 1
  end
end

-- Reads.

-- Lua's own comparison follows the server's locale.
local function is_before(a, b)
  for i = 1, math.min(#a, #b) do
    local x, y = a:byte(i), b:byte(i)
    if x ~= y then return x < y end
  end
  return #a < #b
end

-- A page of a sorted set, from a rank or after a score and a member.
local function range(key, descending, limit, start, member)
  local is_descending, skipped = descending == '1', tonumber(start)
  if member then
    local low, high = call('ZCOUNT', key, '-inf', '(' .. start), call('ZCOUNT', key, '-inf', start)
    while low < high do
      local middle = math.floor((low + high) / 2)
      local found = call('ZRANGE', key, middle, middle)[1]
      if is_before(found, member) or (found == member and not is_descending) then
        low = middle + 1
      else
        high = middle
      end
    end
    skipped = is_descending and call('ZCARD', key) - low or low
  end
  local first, last = string.format('%.0f', skipped), string.format('%.0f', skipped + limit - 1)
  return call(is_descending and 'ZREVRANGE' or 'ZRANGE', key, first, last, 'WITHSCORES')
end

local function is_nothing(reply)
  if type(reply) ~= 'table' then return not reply or reply == 0 end
  for i = 1, #reply do
    if reply[i] and reply[i] ~= 0 then return false end
  end
  return true
end

-- A batch that comes with reads took each of them to find nothing.
local replies, is_as_expected, first_write = {}, id == expected, FIRST_STEP + 1
for verb, name, first, last in steps(FIRST_STEP) do
  local key, reply = directory .. ':' .. name
  if verb == 'RANGE' then
    reply = range(key, unpack(ARGV, first, last))
  else
    reply = call(verb, key, unpack(ARGV, first, last))
  end
  replies[#replies + 1], first_write = reply, last + 2
  is_as_expected = is_as_expected and is_commit and is_nothing(reply)
end

if not (is_commit and is_as_expected) then
  if turn == 'take' then
    redis.set_repl(redis.REPL_NONE)
    call('SET', lease, '', 'PX', lease_ms)
    call('UNLINK', stem .. 'wake:' .. client)
    redis.set_repl(redis.REPL_ALL)
  end
  if confirmed == '*' or confirmed == id or id == '' then return { READ, head, replies } end
  touch()
  return { TOUCHED, head, replies }
end

-- Checks.

local TYPES = {
  SET = 'string', SETRANGE = 'string', HSET = 'hash', SADD = 'set', ZADD = 'zset',
  HDEL = 'hash', SREM = 'set', ZREM = 'zset',
}

local function removes(verb)
  return verb == 'HDEL' or verb == 'SREM' or verb == 'ZREM'
end

-- Says whether the key exists.
local function check_type(key, wanted)
  local found = call('TYPE', key).ok
  if found ~= wanted and found ~= 'none' then
    error(redis.error_reply('WRONGTYPE something else has written under ' .. stem))
  end
  return found == wanted
end

local function check_permitted(verb, ...)
  if not redis.acl_check_cmd(verb, ...) then
    error(redis.error_reply('NOPERM this user may not run ' .. verb .. ' under ' .. stem))
  end
end

-- Most batches only add to keys that exist, and so leave the directory alone.
local keeps_directory = head[2] == '1'
if ARGV[first_write] == 'CLEAR' then
  generation = tostring(generation + 1)
  directory, first_write, keeps_directory = stem .. generation, first_write + 1, false
end
for verb, name, first, last in steps(first_write) do
  local wanted, key = TYPES[verb], directory .. ':' .. name
  if not (wanted and check_type(key, wanted)) or removes(verb) then keeps_directory = false end
  if wanted then check_permitted(verb, key, unpack(ARGV, first, first < last and first + 1 or last)) end
end
check_permitted('HSET', head_key, '', '')
check_permitted('SET', did, '')
if not keeps_directory then
  check_type(directory, 'hash')
  check_permitted('HGET', directory, '')
  check_permitted('HSET', directory, '', '')
  check_permitted('HDEL', directory, '')
  check_permitted('EXISTS', directory)
  check_permitted('UNLINK', directory)
  check_permitted('PERSIST', head_key)
end

-- A client that finds two others waiting will most likely be back before they are through, so it
-- joins the queue again now. That saves it a round trip to ask.
local status = COMMITTED
if line[1] then
  redis.set_repl(redis.REPL_NONE)
  if wants_turn and line[3] then
    call('PEXPIRE', queue, memory_ms)
    status = REQUEUED
  end
  pass_turn(status == REQUEUED)
  redis.set_repl(redis.REPL_ALL)
end

-- Writes. The directory has the kind of every key that holds anything. A step that adds makes its
-- key one of that kind, as CLAIM does.

for verb, name, first, last in steps(first_write) do
  local key = directory .. ':' .. name
  if keeps_directory then
    call(verb, key, unpack(ARGV, first, last))
  else
    local kind, plain = name:sub(1, 1), name:sub(2)
    local present = call('HGET', directory, plain)
    if verb == 'DROP' or not (present == kind or removes(verb)) then
      if present then call('UNLINK', directory .. ':' .. present .. plain) end
      if verb == 'DROP' then call('HDEL', directory, plain) else call('HSET', directory, plain, kind) end
    end
    if TYPES[verb] then call(verb, key, unpack(ARGV, first, last)) end
    if present == kind and removes(verb) and call('EXISTS', key) == 0 then
      call('HDEL', directory, plain)
    end
  end
end

if head[2] ~= '1' then call('PERSIST', head_key) end
local live = keeps_directory and '1' or tostring(call('EXISTS', directory))
head = { client .. '.' .. serial, live, mark, generation, head[5] }
call('HSET', head_key, 'id', head[1], 'live', live, 'mark', mark, 'generation', generation)
call('SET', did, serial, 'PX', memory_ms)
return { status, head, replies }
