import type { ReadResult, SwapResult } from '../store.js';

interface Settles<Result> {
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface Read extends Settles<ReadResult> {
  readonly kind: 'read';
  readonly keys: readonly string[];
}

// A class, because V8 moves a literal that often survives a collection into the old heap for good.
export class Change implements Settles<SwapResult> {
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

export type Operation = Read | Change;

/**
 * The clock in microseconds, or 0 if the server does not let scripts call TIME. Then a position and
 * a value for each key to report, if there is any.
 */
export type Reply = number | string | readonly (string | number)[];

const ABSENT = '';
const ANYTHING = '\x01';
const WINDOW = 1000;

// ARGV[1] has three NUL-terminated fields for each key: the expected value, the next one (empty for
// a read) and the ttl. One argument costs a client far less than a hundred. A key is reported if a
// read found it or its swap failed, and under a negative position, with the reason, if Redis
// refused to write it. A refusal must not end the script, or it would fail the other operations
// too. Keys are fetched a window at a time, because Lua's stack is small.
//
// The text travels with every call. After a SCRIPT FLUSH or a failover, retrying a refused EVALSHA
// would let later batches overtake it.
const SCRIPT = compact(`
local call, time = redis.call, redis.pcall('TIME')
local reply, written, at = {time.err and 0 or time[1] * 1e6 + time[2]}, {}, 1
for first = 1, #KEYS, ${WINDOW} do
  for n, held in ipairs(call('MGET', unpack(KEYS, first, math.min(first + ${WINDOW - 1}, #KEYS)))) do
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
      else reply[#reply + 1] = -i reply[#reply + 1] = set and set.err or '' end
    end
  end
end
return reply[2] and reply or reply[1]`);

/** Lua without the spaces that only a reader needs. */
export function compact(script: string): string {
  return script.replace(/\n */g, ' ').replace(/ ?([,=+*~>]) ?/g, '$1');
}

/**
 * Frees NUL and \x01 for the script's own use. JSON holds neither, so records stay readable.
 * Escaped texts sort as the originals do.
 */
export function escape(value: string): string {
  if (!value.includes('\0') && !value.includes('\x01')) return value;
  return value.replaceAll('\x01', '\x011').replaceAll('\0', '\x010');
}

export function unescape(stored: string): string {
  if (!stored.includes('\x01')) return stored;
  return stored.replaceAll('\x010', '\0').replaceAll('\x011', '\x01');
}

/** The arguments of the EVAL that performs `batch`. */
export function encode(batch: readonly Operation[], keyPrefix: string): string[] {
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

/** The server's clock in epoch milliseconds, if the script could read it. */
export function timeOf(reply: Reply): number | undefined {
  return Number(typeof reply === 'object' ? reply[0] : reply) / 1000 || undefined;
}

/** Gives each operation of `batch` its part of `reply`, and returns the errors among them. */
export function settle(batch: readonly Operation[], reply: Reply, now: number): Error[] {
  const parts = typeof reply === 'object' ? reply : [reply];
  const refusals: Error[] = [];
  const swapped: SwapResult = { swapped: true, now };
  let position = 0;
  let cursor = 1;

  /** What the next key held, or undefined if it was not reported. */
  const takeReport = (operation: Operation, key: string): string | undefined => {
    position++;
    if (cursor === parts.length || Math.abs(Number(parts[cursor])) !== position) return undefined;
    if (Number(parts[cursor++]) < 0) {
      const notText = `WRONGTYPE The key "${key}" holds something other than a string.`;
      refusals.push(new Error((parts[cursor] as string) || notText));
      operation.reject(refusals.at(-1));
    }
    return unescape(parts[cursor++] as string);
  };

  for (const operation of batch) {
    if (operation.kind === 'read') {
      operation.resolve({ values: operation.keys.map((key) => takeReport(operation, key)), now });
    } else {
      const held = takeReport(operation, operation.key);
      const current = held === ABSENT ? undefined : held;
      operation.resolve(held === undefined ? swapped : { swapped: false, current, now });
    }
  }
  return refusals;
}
