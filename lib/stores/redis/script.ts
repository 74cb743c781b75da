import type { Waiting } from '../shared/batcher.js';
import type { ReadResult, SwapResult } from '../store.js';
import { type Reports, START_REPLY } from './reply.js';
import { compact, escape } from './script-text.js';

interface Read extends Waiting {
  readonly kind: 'read';
  readonly keys: readonly string[];
  resolve(result: ReadResult): void;
}

// It is a class for the garbage collector's sake. Once the objects of a literal have outlived a few
// collections, as they do in a burst, V8 creates all later ones in the old heap.
export class KeyChange implements Waiting {
  constructor(
    readonly kind: 'swap' | 'write',
    readonly key: string,
    readonly expected: string | undefined,
    readonly next: string,
    readonly ttlMs: number,
    readonly resolve: (result: SwapResult) => void,
    readonly reject: (error: unknown) => void,
  ) {}
}

export type Operation = Read | KeyChange;

const ABSENT = '';
const ANYTHING = '\x01';
const WINDOW = 1000;

/** MGET takes a key of another type for absent, and NX then keeps it from being overwritten. */
const notText = (key: string): string => `'WRONGTYPE "'..${key}..'" holds no string.'`;

// ARGV[1] has three NUL-terminated fields for each key: the expected value, the next one (empty for
// a read) and the ttl. One argument costs a client far less than a hundred. `Reports` reads the
// reply. Keys are fetched a window at a time, because Lua's stack is small.
//
// The text travels with every call. After a SCRIPT FLUSH or a failover, retrying a refused EVALSHA
// would let later batches overtake it.
const SCRIPT = compact(`${START_REPLY}
local written, at = {}, 1
for first = 1, #KEYS, ${WINDOW} do
  for n, held in ipairs(redis.call('MGET', unpack(KEYS, first, math.min(first + ${WINDOW - 1}, #KEYS)))) do
    local i, old, new, ttl = first + n - 1
    local key = KEYS[i]
    old, new, ttl, at = struct.unpack('sss', ARGV[1], at)
    held = written[key] or held or ''
    if new == '' or old ~= held and old ~= '${ANYTHING}' then
      if held ~= '' or new ~= '' then reply[#reply + 1] = i reply[#reply + 1] = held end
    else
      local set
      if old == '' then set = redis.pcall('SET', key, new, 'PX', ttl, 'NX')
      else set = redis.pcall('SET', key, new, 'PX', ttl) end
      if set and set.ok then written[key] = new
      else reply[#reply + 1] = -i reply[#reply + 1] = set and set.err or ${notText('key')} end
    end
  end
end
return reply[2] and reply or reply[1]`);

// Redis hashes a script's text at each call, which for a lone swap is much of the work.
const ONE_SWAP = compact(`${START_REPLY}
local held = redis.call('MGET', KEYS[1])[1] or ''
if held ~= ARGV[1] then return {reply[1], 1, held} end
return redis.call('SET', KEYS[1], unpack(ARGV, 2)) and reply[1] or {reply[1], -1, ${notText('KEYS[1]')}}`);

/** The arguments of the EVAL that performs `batch`. */
export function encode(batch: readonly Operation[], keyPrefix: string): string[] {
  const first = batch[0]!;
  if (batch.length === 1 && first.kind === 'swap') {
    const { key, expected = ABSENT, next, ttlMs } = first;
    const args = [ONE_SWAP, '1', keyPrefix + key, escape(expected), escape(next), 'PX', `${ttlMs}`];
    if (expected === ABSENT) args.push('NX');
    return args;
  }
  const args = [SCRIPT, ''];
  let fields = '';
  for (const operation of batch) {
    if (operation.kind === 'read') {
      for (const key of operation.keys) args.push(keyPrefix + key);
      fields += '\0\0\0'.repeat(operation.keys.length);
    } else {
      const expected = operation.kind === 'write' ? ANYTHING : escape(operation.expected ?? ABSENT);
      args.push(keyPrefix + operation.key);
      fields += `${expected}\0${escape(operation.next)}\0${operation.ttlMs}\0`;
    }
  }
  args[1] = String(args.length - 2);
  args.push(fields);
  return args;
}

/** Gives each operation of `batch` its part of the reply. */
export function settle(batch: readonly Operation[], reports: Reports): void {
  for (const operation of batch) {
    if (operation.kind === 'read') {
      const values = operation.keys.map(() => reports.nextValue(operation));
      operation.resolve({ values, now: reports.now });
    } else {
      operation.resolve(reports.nextSwap(operation));
    }
  }
}
