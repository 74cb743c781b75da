/**
 * One exchange with the lines of a queue on Redis. `bull` holds BullMQ's own scripts, which run
 * unchanged on the arguments that BullMQ built. docs/internals/lines.md has the rules and the layout.
 */
export const LINES_SCRIPT = `
local request, call = cjson.decode(ARGV[1]), redis.call
local prefix = request.prefix
local WAIT, ACTIVE, DELAYED = prefix .. 'wait', prefix .. 'active', prefix .. 'delayed'
local PRIORITIZED, META, OURS = prefix .. 'prioritized', prefix .. 'meta', prefix .. 'scheduling:'
local LINES, READY, OPENS, LENGTHS = OURS .. 'lines', OURS .. 'ready', OURS .. 'opens', OURS .. 'lengths'
local MARKER, SLICE = prefix .. 'marker', 500
local reply = { steps = {}, finishes = {}, fetches = {}, grants = {}, unknown = {}, paused = {} }
local LINKS = OURS .. 'links'
local budget = { queue = SLICE, lines = SLICE }

-- Redis would format a number as a float, which is several times slower.
local function text(number) return string.format('%d', number) end

-- An empty table would be written as an object.
local function orNil(list) return (type(list) ~= 'table' or #list > 0) and list or nil end

local function spend(kind)
  budget[kind] = budget[kind] - 1
  reply.hasMore = reply.hasMore or budget[kind] < 0
  return budget[kind] >= 0
end

-- A batch is a command and a key, which gathers arguments until it is flushed.
local function add(batch, first, second)
  batch[#batch + 1] = first
  batch[#batch + 1] = second
end

local function flush(batch)
  if #batch > 2 then call(unpack(batch)) end
  for index = #batch, 3, -1 do batch[index] = nil end
end

local parked, readied, unreadied = { 'ZADD', DELAYED }, { 'ZADD', READY }, { 'ZREM', READY }
local opening, parkScore = { 'ZADD', OPENS }, text(request.parkUntil * 4096)
local storedState = call('HGET', LINES, ':state')
local state = storedState and cmsgpack.unpack(storedState) or { v = 1, arrivals = 0, fence = 0, waiting = 0 }
if state.v ~= 1 then return redis.error_reply('A newer nestjs-scheduling wrote these lines. Upgrade this process.') end

local function memoized(load)
  return setmetatable({}, { __index = function(known, key)
    local value = load(key)
    known[key] = value
    return value
  end })
end

-- Jobs with the same lines ahead of them pass a group of one place first. So when one of those lines
-- has room and another has none, one job moves between them and not the whole backlog.
local placesIn = memoized(function(label)
  local places = {}
  for kind, number, name, rest in string.gmatch(label, ' (%a)(%d+):([^ ]+)()') do
    if kind ~= 'o' and rest <= #label then
      add(places, { kind = 'group', name = name .. string.gsub(string.sub(label, rest), ' %a%d+:', ' '), size = 1 })
    end
    add(places, { kind = kind, name = name, size = kind == 'n' and tonumber(number) or 1, delay = kind == 'o' and tonumber(number) })
    if rest <= #label then places[#places].later = string.sub(label, rest) end
  end
  return places
end)

-- A plain search is several times quicker than a pattern.
local function stampedLabel(opts)
  local _, before = string.find(opts, '"lines":"', 1, true)
  return before and string.sub(opts, before + 1, string.find(opts, '"', before + 1, true) - 1) or ''
end

-- An entry has the job's timestamp, since an id can be used again.
local function entryOf(job) return job.timestamp .. ':' .. job.id end

local jobs = memoized(function(id)
  local found = call('HMGET', prefix .. id, 'timestamp', 'name', 'opts', 'lines', 'priority', 'delay', 'processedOn', 'finishedOn')
  if not found[1] or found[8] then return false end
  local label = found[4] or stampedLabel(found[3] or '')
  return {
    id = id, timestamp = found[1], name = found[2], opts = found[3], label = label, places = placesIn[label],
    priority = tonumber(found[5]) or 0, delay = tonumber(found[6]) or 0, isReturning = found[7],
  }
end)

local lines = memoized(function(name)
  local stored = call('HGET', LINES, name)
  local line = stored and cmsgpack.unpack(stored) or { holders = {}, held = 0, waiting = 0, length = 0 }
  line.name = name
  return line
end)

local active = memoized(function()
  local ids = {}
  for _, id in ipairs(call('LRANGE', ACTIVE, 0, -1)) do ids[id] = true end
  return ids
end)

local function isRunning(id) return call('EXISTS', prefix .. id .. ':lock') == 1 or active.all[id] == true end
local function isLockedBy(step) return call('GET', prefix .. step.id .. ':lock') == step.token end
local waiters = memoized(function(line) return OURS .. 'line:' .. line.name end)

local partsOf = memoized(function(entry)
  local colon = string.find(entry, ':', 1, true)
  return { timestamp = string.sub(entry, 1, colon - 1), id = string.sub(entry, colon + 1) }
end)

local function jobAt(entry)
  local parts = partsOf[entry]
  local job = jobs[parts.id]
  return job and job.timestamp == parts.timestamp and job
end

local function placeIn(line, job)
  for _, place in ipairs(job and job.places or {}) do
    if place.name == line.name then return place end
  end
end

local changed, resized, freed = {}, {}, {}

local function hold(line, job)
  if line.holders[job.id] then return end
  line.holders[job.id], line.held, changed[line] = job.timestamp, line.held + 1, true
end

local function release(line, id)
  if not line.holders[id] then return end
  line.holders[id], line.held, changed[line] = nil, line.held - 1, true
  if line.waiting > 0 then add(freed, line) end
end

-- Those who wait in a group count towards the first of its lines.
local function count(line, change)
  if change == 0 then return end
  local space = string.find(line.name, ' ', 1, true)
  local first = space and lines[string.sub(line.name, 1, space - 1)] or line
  if first ~= line then first.group = line.name end
  line.waiting, state.waiting = line.waiting + change, state.waiting + change
  first.length = first.length + change
  changed[line], changed[first], resized[first] = true, true, true
end

local function scoreOf(job, place, isFirst)
  local isOrder = place and place.kind == 'o'
  state.arrivals = state.arrivals + 1
  local arrival = isOrder and state.arrivals or state.arrivals % 2 ^ 31
  return text((isOrder and 0 or job.priority * 2 ^ 32) + (isFirst and job.timestamp % 2 ^ 31 - 2 ^ 31 or arrival))
end

-- Lists a line under those that its first job has yet to pass, so that a customer's id finds an endpoint.
local function link(line, later)
  if line.later == later then return end
  for name in string.gmatch(line.later or '', ':(%S+:%S*)') do call('ZREM', LINKS, name .. ' ' .. line.name) end
  for name in string.gmatch(later or '', ':(%S+:%S*)') do call('ZADD', LINKS, '0', name .. ' ' .. line.name) end
  line.later, changed[line] = later, true
end

local function enqueue(job, place, isFirst)
  local line = lines[place.name]
  if line.waiting == 0 then link(line, place.later) end
  count(line, call('ZADD', waiters[line], 'NX', scoreOf(job, place, isFirst), entryOf(job)))
end

-- A parked job has no delay of its own, which tells it from one that the app delayed.
local function park(job)
  if job.delay ~= 0 then call('HSET', prefix .. job.id, 'delay', '0') end
  job.delay = 0
  add(parked, parkScore, job.id)
end

local function dueAt(job)
  local delay = job.places[1] and job.places[1].delay
  return delay and delay > 0 and job.timestamp + delay > request.now and job.timestamp + delay
end

local function admits(line, job, turnIn)
  if line.paused or line.closed then return false end
  if line.holders[job.id] then return line.held <= line.size end
  return line.held < line.size and (line.waiting == 0 or line == turnIn)
end

local function isKeptWhileWaiting(place) return place.kind == 'o' or place.kind == 'group' end

-- Gives a job all of its places, or has it wait in the first line that has none for it.
local function claim(job, turnIn)
  local places = job.places
  local hasAll = #places > 1 and lines[places[#places].name].holders[job.id] == job.timestamp
  for index, place in ipairs(places) do
    local line = lines[place.name]
    line.size = line.size or place.size
    if line.holders[job.id] ~= job.timestamp then release(line, job.id) end
    if not (hasAll and place.kind == 'group') then
      if not admits(line, job, turnIn) then
        enqueue(job, place, job.isReturning or line.holders[job.id])
        for other, each in ipairs(places) do
          if other >= index or not isKeptWhileWaiting(each) then release(lines[each.name], job.id) end
        end
        return false
      end
      if isKeptWhileWaiting(place) then hold(line, job) end
      if dueAt(job) then return true end
    end
  end
  for _, place in ipairs(places) do
    if place.kind == 'group' then release(lines[place.name], job.id) else hold(lines[place.name], job) end
  end
  return true
end

-- A job that was promoted while it waited keeps its turn.
local function arrive(job)
  for _, place in ipairs(job.places) do
    local line = lines[place.name]
    if line.holders[job.id] then
      add(unreadied, entryOf(job))
    elseif #job.places > 1 and line.waiting > 0 and call('ZSCORE', waiters[line], entryOf(job)) then
      return false
    end
  end
  return claim(job)
end

local function makeReady(job)
  flush(unreadied)
  add(readied, scoreOf(job), entryOf(job))
end

local function advance(line)
  while line.waiting > 0 and not (line.paused or line.closed) and line.held < (line.size or 1) do
    if not spend('lines') then return add(opening, '0', line.name) end
    local entry = call('ZPOPMIN', waiters[line])[1]
    count(line, entry and -1 or -line.waiting)
    local job = entry and jobAt(entry)
    local place = placeIn(line, job)
    if place and job.delay > 0 then
      if place.kind == 'o' then hold(line, job) end
    elseif place and claim(job, line) then
      makeReady(job)
    end
  end
end

local function advanceAll()
  for _, line in ipairs(freed) do advance(line) end
  freed = {}
  flush(unreadied)
  flush(readied)
end

local function keepsPlace(line, id)
  local job = jobs[id]
  if not job or job.timestamp ~= line.holders[id] then
    if line.failing ~= id then return false end
    if not line.paused then add(reply.paused, { name = line.name, jobId = id }) end
    line.paused, changed[line], resized[line] = true, true, true
    return true
  end
  if isRunning(id) then return true end
  if line.failing == id then line.failing, changed[line] = nil, true end
  local place = placeIn(line, job)
  if not place or call('ZSCORE', prefix .. 'waiting-children', id) then return false end
  if place.kind == 'group' then return job.delay == 0 end
  if place.kind == 'o' then link(line, place.later) end
  return place.kind == 'o' or call('ZSCORE', READY, entryOf(job))
end

-- Brings a line up to date with what has become of its jobs.
local function tidy(line)
  for id in pairs(line.holders) do
    if not keepsPlace(line, id) then release(line, id) end
  end
  while line.waiting > 0 do
    local entry = call('ZRANGE', waiters[line], 0, 0)[1]
    if entry and placeIn(line, jobAt(entry)) or not spend('lines') then break end
    count(line, entry and -call('ZREM', waiters[line], entry) or -line.waiting)
  end
  add(freed, line)
end

local function enrol(job, isFirst)
  local place = job and job.places[1]
  if not place or place.kind ~= 'o' or lines[place.name].holders[job.id] then return end
  if call('ZSCORE', prefix .. 'waiting-children', job.id) then return end
  enqueue(job, place, isFirst)
  add(freed, lines[place.name])
end

-- Some hosts do not let scripts call TIME.
local function microseconds()
  local time = redis.pcall('TIME')
  return time.err and request.now * 1000 or time[1] * 1000000 + time[2]
end

local steps = {}

function steps.label(step)
  if not jobAt(entryOf(step)) then return end
  call('HSET', prefix .. step.id, 'lines', step.label)
  jobs[step.id] = nil
end

function steps.review(step)
  if step.isRemoved and not jobAt(entryOf(step)) then add(unreadied, entryOf(step)) end
  for _, place in ipairs(placesIn[step.label]) do
    local line = lines[place.name]
    if line.holders[step.id] then
      if not keepsPlace(line, step.id) then release(line, step.id) end
    elseif line.waiting > 0 and step.isRemoved and not jobAt(entryOf(step)) then
      count(line, -call('ZREM', waiters[line], entryOf(step)))
    end
  end
  local parent = step.parentId and jobs[step.parentId]
  if parent and parent.isReturning then enrol(parent, true) end
end

function steps.leave(step)
  if isLockedBy(step) then release(lines[step.name], step.id) end
end

function steps.fail(step)
  local line = lines[step.name]
  if not isLockedBy(step) then return end
  line.failing, changed[line] = step.id, true
  link(line, (placeIn(line, jobs[step.id]) or line).later)
end

function steps.putBack(step)
  local job = jobs[step.id]
  if not job or not isLockedBy(step) then return end
  call('LREM', ACTIVE, -1, job.id)
  call('DEL', prefix .. job.id .. ':lock')
  call('HINCRBY', prefix .. job.id, 'ats', -1)
  active.all, job.isReturning = nil, not step.isLast
  park(job)
  for _, place in ipairs(step.isLast and job.places or {}) do
    if place.kind ~= 'o' then release(lines[place.name], job.id) end
  end
  if claim(job) then makeReady(job) end
end

function steps.set(step)
  local line = lines[step.name]
  line.size, line.closed, line.closedUntil = step.size or line.size, step.closed, step.closedUntil
  changed[line] = true
  if step.closed then add(opening, text(step.opensAt), line.name) else add(freed, line) end
end

function steps.pause(step)
  local line = lines[step.name]
  local wasPaused = line.paused == true
  line.paused, changed[line], resized[line] = step.isPaused or nil, true, true
  if wasPaused and not step.isPaused then
    line.failing = nil
    tidy(line)
  end
  return wasPaused ~= step.isPaused
end

function steps.seize(step)
  if not jobAt(entryOf(step)) or isRunning(step.id) then return false end
  local isFound = call('ZREM', DELAYED, step.id) == 1 or call('ZREM', PRIORITIZED, step.id) == 1
    or call('LREM', WAIT, -1, step.id) == 1 or call('LREM', prefix .. 'paused', -1, step.id) == 1
  if not isFound then return false end
  call('LPUSH', ACTIVE, step.id)
  call('SET', prefix .. step.id .. ':lock', step.token, 'PX', step.lockMs)
  return true
end

function steps.enrol(step) enrol(jobs[step.id], false) end

function steps.adopt(step)
  local job = jobs[step.id]
  if not job or job.delay ~= step.delay or call('ZREM', DELAYED, job.id) == 0 then return end
  call('HDEL', prefix .. job.id, 'processedOn')
  job.isReturning = false
  park(job)
  if arrive(job) then makeReady(job) end
end

-- The workers share one pass. The policies are a long value, which also keeps Redis from packing
-- the hash into a list that every look-up would scan.
function steps.sweep(step)
  call('HSET', LINES, ':policies', step.policies)
  local now = microseconds() / 1000
  if math.abs(now - (state.sweptAt or 0)) < step.restMs then return state.cursor ~= nil end
  local page = call('HSCAN', LINES, state.cursor or '0', 'COUNT', SLICE / 2)
  for index = 1, #page[2], 2 do
    if string.sub(page[2][index], 1, 1) ~= ':' then tidy(lines[page[2][index]]) end
  end
  state.sweptAt, state.cursor = math.floor(now), page[1] ~= '0' and page[1] or nil
  return state.cursor ~= nil or budget.lines < 0
end

function steps.read(step)
  local line, holders = lines[step.name], {}
  for id in pairs(line.holders) do
    local score = jobs[id] and jobs[id].delay > 0 and call('ZSCORE', DELAYED, id)
    add(holders, { id = id, isRunning = isRunning(id), dueAt = score and math.floor(score / 4096) or nil })
  end
  local entry = line.waiting > 0 and call('ZRANGE', waiters[line], 0, 0)[1]
  local nextId = entry and string.match(entry, ':(.*)') or line.length > 0 and line.group and next(lines[line.group].holders)
  return {
    name = line.name, length = line.length, holders = orNil(holders), nextId = nextId or nil, isPaused = line.paused == true,
    failedId = line.paused and line.failing, closed = line.closed, closedUntil = line.closedUntil,
  }
end

function steps.list(step)
  return { names = orNil(call('ZREVRANGE', LENGTHS, step.offset, step.offset + step.limit - 1)) }
end

function steps.summary()
  return { waiting = state.waiting + call('ZCARD', READY), policies = call('HGET', LINES, ':policies') or nil }
end

local function isIdle(line)
  return line.held + line.waiting + line.length == 0 and not (line.paused or line.closed)
end

local function save()
  local written, deleted = { 'HSET', LINES }, { 'HDEL', LINES }
  local listed, unlisted = { 'ZADD', LENGTHS }, { 'ZREM', LENGTHS }
  for line in pairs(resized) do
    if line.length > 0 or line.paused then add(listed, text(line.length), line.name) else add(unlisted, line.name) end
  end
  for line in pairs(changed) do
    local name = line.name
    if line.later and isIdle(line) then link(line, nil) end
    line.name = nil
    if isIdle(line) then add(deleted, name) else add(written, name, cmsgpack.pack(line)) end
    if #written + #deleted > 4 * SLICE then flush(written); flush(deleted) end
  end
  local packed = cmsgpack.pack(state)
  if packed ~= storedState then add(written, ':state', packed) end
  for _, batch in ipairs({ parked, unreadied, readied, opening, written, deleted, listed, unlisted }) do flush(batch) end
end

local function openDueLines()
  flush(opening)
  local names = call('ZRANGEBYSCORE', OPENS, '-inf', text(request.clock), 'LIMIT', '0', SLICE / 2)
  if #names > 0 then call('ZREM', OPENS, unpack(names)) end
  for _, name in ipairs(names) do steps.set({ name = name }) end
end

-- A call lists only the arguments that differ from the call before it, each by its place in ARGV.
local function argumentsOf(script, changes)
  for index = 1, #changes, 2 do
    local place, value = changes[index], ARGV[changes[index + 1]]
    if place <= script.keyCount then script.keys[place] = value else script.args[place - script.keyCount] = value end
  end
  return script
end

local function runBull(script)
  local isOk, result = pcall(script.run, script.keys, script.args)
  if isOk then return result or 0 end
  return { error = type(result) == 'table' and result.err or tostring(result) }
end

-- BullMQ's fetch promotes the due jobs and may take one unseen. With no concurrency it only promotes.
-- Returns whether more are due than it promotes at once.
local function promoteDueJobs()
  local due = text((request.now + 1) * 4096 - 1)
  if #call('ZRANGEBYSCORE', DELAYED, '0', due, 'LIMIT', '0', '1') == 0 then return false end
  local isFlood, concurrency = call('ZCOUNT', DELAYED, '0', due) > 1000, call('HGET', META, 'concurrency')
  for _, changes in ipairs(request.fetches) do argumentsOf(bull.fetch, changes) end
  call('HSET', META, 'concurrency', '0')
  runBull(bull.fetch)
  if concurrency then call('HSET', META, 'concurrency', concurrency) else call('HDEL', META, 'concurrency') end
  return isFlood
end

-- The front of each place that jobs come from, read a few at a time, with the first one last.
local queued, prioritized, ready, setAside = {}, {}, {}, 0

local function peek(front, load)
  if #front == 0 and not front.isEmpty then
    for index, item in ipairs(load()) do front[index] = item end
    front.isEmpty = #front == 0
  end
  return front[#front]
end

local function trimQueue()
  flush(parked)
  if setAside > 0 then call('LTRIM', WAIT, '0', text(-setAside - 1)) end
  setAside = 0
end

local function loadQueued()
  trimQueue()
  return call('LRANGE', WAIT, text(-8 - #request.fetches), '-1')
end

local function loadPrioritized() return call('ZRANGE', PRIORITIZED, '0', '0') end

local function loadReady()
  flush(unreadied)
  return call('ZREVRANGE', READY, text(-#request.fetches - 1), '-1')
end

local function drop(front)
  local item = table.remove(front)
  if front == queued then setAside = setAside + 1 end
  if front == prioritized then call('ZREM', PRIORITIZED, item) end
  if front == ready then add(unreadied, item) end
end

-- At equal priority, jobs whose turn has come and new ones alternate.
local function pickFront()
  local entry = budget.lines >= 0 and peek(ready, loadReady)
  local front = budget.queue >= 0 and (peek(queued, loadQueued) and queued or peek(prioritized, loadPrioritized) and prioritized)
  local woken = entry and jobAt(entry)
  if not (front and woken) then return entry and ready or front or nil end
  local job = front == prioritized and jobs[front[#front]]
  local lead = (job and job.priority or 0) - woken.priority
  return (lead > 0 or lead == 0 and not state.wasWoken) and ready or front
end

local function isLabelled(job)
  if request.names and not request.names[job.name] then job.label, job.places = '', {} return true end
  return string.sub(job.label, 1, #request.signature) == request.signature
end

-- Only the worker can call the policies' functions, so it gets the data of the next few jobs.
local function askForLabels(front, first)
  trimQueue()
  local ids = front == queued and call('LRANGE', WAIT, -SLICE / 2, -1) or call('ZREVRANGE', PRIORITIZED, -SLICE / 2, -1)
  local size = 0
  if ids[#ids] ~= first.id then add(ids, first.id) end
  for index = #ids, 1, -1 do
    local job = size < 1000000 and jobs[ids[index]]
    if job and not isLabelled(job) then
      local data = call('HGET', prefix .. job.id, 'data') or '{}'
      add(reply.unknown, { id = job.id, timestamp = job.timestamp, name = job.name, data = data, opts = job.opts })
      size = size + #data
    end
  end
  reply.hasMore = true
end

-- From here on the delay is BullMQ's, so the label no longer has it.
local function beginDelay(job)
  call('HSET', prefix .. job.id, 'delay', text(job.places[1].delay), 'lines', (string.gsub(job.label, ' o%d+', ' o0', 1)))
  call('ZADD', DELAYED, text(dueAt(job) * 4096), job.id)
  call('ZADD', MARKER, '0', '0')
  jobs[job.id], reply.hasDelayed = nil, true
end

-- Sets aside the jobs that must wait, and returns the first that may start, with where it is.
local function findStarter()
  for front in pickFront do
    local job = front == ready and jobAt(front[#front]) or front ~= ready and jobs[front[#front]]
    if job and not isLabelled(job) then return askForLabels(front, job) end
    if job and (front ~= ready or job.delay == 0 and call('ZREM', DELAYED, job.id) == 1) then
      local hasPlaces = front == ready and claim(job) or front ~= ready and arrive(job)
      if not hasPlaces then park(job) elseif dueAt(job) then beginDelay(job) else return job, front end
    end
    drop(front)
    spend(front == ready and 'lines' or 'queue')
  end
end

-- Returns the highest rank among this payload and those of its identity that have started.
local function raiseRank(job, place)
  local key, rank = OURS .. 'rank:' .. place.name, string.match(job.opts, '"rank":([%d.e+]+)')
  local highest = call('GET', key)
  if not rank or highest and tonumber(highest) >= tonumber(rank) then return highest or nil end
  call('SET', key, rank, 'PX', string.find(job.opts, '"ahead":', 1, true) and '604800000' or '300000')
  return rank
end

local function grant(job)
  if #reply.grants == 0 then state.fence = math.max(state.fence, microseconds()) end
  state.fence = state.fence + 1
  local granted = { id = job.id, label = job.label, fence = text(state.fence) }
  for _, place in ipairs(job.places) do
    local line = lines[place.name]
    if line.failing then line.failing, changed[line] = nil, true end
    if place.kind == 'd' then granted.rank = raiseRank(job, place) end
    if place.kind == 'n' then
      granted.sizes = granted.sizes or {}
      add(granted.sizes, line.size, line.held)
    end
  end
  add(reply.grants, granted)
end

local function hasJob(result) return type(result[1]) == 'table' end

local NOTHING, isRefused = { 0, 0, 0, 0 }, false

local function fetch(script)
  local job, front = findStarter()
  trimQueue()
  if not job and reply.hasMore then return NOTHING end
  if front == ready then call('RPUSH', WAIT, job.id) end
  local result = runBull(script)
  if hasJob(result) and (not job or result[2] ~= job.id) then
    -- A clock that stepped back had BullMQ promote and take a job that we have not seen.
    call('LREM', ACTIVE, 1, result[2])
    call('DEL', prefix .. result[2] .. ':lock')
    call('RPUSH', WAIT, result[2])
    result, reply.hasMore = NOTHING, true
  elseif hasJob(result) then
    if front == ready then drop(ready) else table.remove(front) end
    state.wasWoken = front == ready
    grant(job)
  elseif job then
    if front == ready then call('LREM', WAIT, -1, job.id); park(job) end
    isRefused = true
  end
  return result
end

local function fetchAll(isFlood)
  isRefused = call('HEXISTS', META, 'paused') == 1
  local last
  for index, changes in ipairs(request.fetches) do
    local script = argumentsOf(bull.fetch, changes)
    if last and not hasJob(last) then reply.fetches[index] = last
    elseif last and isFlood then reply.fetches[index], reply.hasMore = NOTHING, true
    else reply.fetches[index] = isRefused and runBull(script) or fetch(script) end
    last = reply.fetches[index]
  end
end

local function exchange()
  for index, finish in ipairs(request.finishes) do
    reply.finishes[index] = runBull(argumentsOf(bull.finish, finish.changes))
    if reply.finishes[index] == 0 then jobs[finish.review.id] = false end
  end
  local isFlood = #request.fetches > 0 and promoteDueJobs()
  for index, step in ipairs(request.steps) do reply.steps[index] = steps[step.kind](step) or false end
  for _, finish in ipairs(request.finishes) do steps.review(finish.review) end
  openDueLines()
  advanceAll()
  flush(parked)
  if #request.fetches > 0 then fetchAll(isFlood) end
  -- A job that had to wait after all may have left its places to others.
  reply.hasMore = reply.hasMore or #freed > 0
  advanceAll()
end

-- Redis undoes nothing after an error, so the lines are saved whatever happens.
local isOk, failure = pcall(exchange)
save()
if not isOk then error(failure, 0) end

-- Each fetch has BullMQ wake an idle worker, which is needless if busy ones took all that there was.
if call('EXISTS', READY) == 1 then
  if not isRefused then call('ZADD', MARKER, '0', '0') end
elseif #reply.grants > 0 and #reply.grants == #request.finishes and not reply.hasDelayed and call('EXISTS', WAIT, PRIORITIZED) == 0 then
  call('ZREM', MARKER, '0')
end
reply.opensAt = tonumber(call('ZRANGE', OPENS, '0', '0', 'WITHSCORES')[2])
for name, value in pairs(reply) do reply[name] = orNil(value) end
return cjson.encode(reply)
`;

/** Deletes a slice of the lines of an obliterated queue, and returns the cursor to go on from. */
export const CLEAR_SCRIPT = `
local ours = ARGV[1] .. 'scheduling:'
local page = redis.call('HSCAN', ours .. 'lines', ARGV[2], 'COUNT', 500)
for index = 1, #page[2], 2 do redis.call('UNLINK', ours .. 'line:' .. page[2][index]) end
if page[1] == '0' then redis.call('UNLINK', ours .. 'lines', ours .. 'ready', ours .. 'opens', ours .. 'lengths', ours .. 'links') end
return page[1]
`;

export const EXTEND_SCRIPT = `
for _, id in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do
  local lock = ARGV[1] .. id .. ':lock'
  if string.sub(redis.call('GET', lock) or '', 1, #ARGV[2]) == ARGV[2] then redis.call('PEXPIRE', lock, ARGV[3]) end
end
return 'done'
`;
