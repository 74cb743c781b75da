import { START_REPLY } from './reply.js';
import { compact } from './script-text.js';

const START = `${START_REPLY}
local call, try = redis.call, redis.pcall
local function add(item) reply[#reply + 1] = item end`;

// KEYS has the values, the scores and the ids of each partition. ARGV[1] has five NUL-terminated
// fields for each operation: where its keys start, the id, the expected value, the next one and its
// score. A read has "?" for a score, and a delete has no next value. `Reports` reads the reply, in
// which a read counts as a failed swap.
//
// A Redis that is out of memory refuses only the first write of a script, so it cannot split a
// swap. The value decides what exists, so it is written last and removed first.
export const SWAP = compact(`${START}
local function refusal(...)
  local outcome = try(...)
  return type(outcome) == 'table' and outcome.err
end
local at, n = 1, 0
while at <= #ARGV[1] do
  local k, id, old, new, score, err
  k, id, old, new, score, at = struct.unpack('sssss', ARGV[1], at)
  k, n = k + 0, n + 1
  local held = try('HGET', KEYS[k], id) or ''
  if type(held) == 'table' then err = held.err
  elseif score == '?' or held ~= old then add(n) add(held)
  elseif new ~= '' then
    err = old == '' and refusal('ZADD', KEYS[k + 2], '0', id)
      or refusal('ZADD', KEYS[k + 1], score, id) or refusal('HSET', KEYS[k], id, new)
  elseif old ~= '' then
    err = refusal('HDEL', KEYS[k], id)
      or refusal('ZREM', KEYS[k + 1], id) or refusal('ZREM', KEYS[k + 2], id)
  end
  if err then add(-n) add(err) end
end
return reply`);

// KEYS has the values and the scores of each partition, and ARGV the highest score and the limit.
// The reply has the next score, then an id, a score and a value for each entry. It merges the
// partitions, fetching one entry of each at first and more only of those that it takes from. A
// score whose value somebody deleted is removed, or it would stay at the front for ever.
export const SCAN = compact(`${START}
local through, left, pages, lost = ARGV[1] + 0, ARGV[2] + 0, {}, {}
local function fetch(p, rank, size)
  local rows = call('ZRANGE', KEYS[2 * p], rank, rank + size - 1, 'WITHSCORES')
  pages[p] = {rows = rows, at = 1, rank = rank + size, score = tonumber(rows[2]) or 1 / 0}
end
for p = 1, #KEYS / 2 do fetch(p, 0, 1) end
add('')
while true do
  local p = 1
  for q = 2, #pages do if pages[q].score < pages[p].score then p = q end end
  local page = pages[p]
  local id, score = page.rows[page.at], page.rows[page.at + 1]
  if left == 0 or page.score > through then reply[2] = score or '' break end
  local value = call('HGET', KEYS[2 * p - 1], id)
  if value then add(id) add(score) add(value) else lost[#lost + 1] = {KEYS[2 * p], id} end
  left, page.at = left - 1, page.at + 2
  if page.rows[page.at] then page.score = page.rows[page.at + 1] + 0
  else fetch(p, page.rank, math.min(page.rank * 2, left + 1)) end
end
for _, entry in ipairs(lost) do try('ZREM', unpack(entry)) end
return reply`);

// KEYS has the ids of each partition, and ARGV the first id, the prefix and the limit. No byte of
// UTF-8 is 255. The caller merges the partitions, because Lua compares by the server's locale.
export const LIST_IDS = compact(`${START}
for _, key in ipairs(KEYS) do
  local ids = call('ZRANGEBYLEX', key, '[' .. ARGV[1], '(' .. ARGV[2] .. '\\255', 'LIMIT', 0, ARGV[3])
  for _, id in ipairs(ids) do add(id) end
end
return reply`);

// KEYS has the values and the scores of the partition of each id in ARGV. The reply has an id, a
// score and a value for each entry that exists.
export const ENTRIES = compact(`${START}
for n, id in ipairs(ARGV) do
  local value, score = call('HGET', KEYS[2 * n - 1], id), call('ZSCORE', KEYS[2 * n], id)
  if value and score then add(id) add(score) add(value) end
end
return reply`);

// KEYS has the scores of each partition, and ARGV the highest score.
export const COUNT = compact(`
local count = 0
for _, key in ipairs(KEYS) do count = count + redis.call('ZCOUNT', key, '-inf', ARGV[1]) end
return count`);
