import type { ReadResult, SwapResult } from '../store.js';

interface Settles<Result> {
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface Read extends Settles<ReadResult> {
  readonly kind: 'r';
  readonly keys: readonly string[];
}

interface Change extends Settles<SwapResult> {
  /** Swap or write. */
  readonly kind: 's' | 'w';
  readonly key: string;
  readonly expected: string | undefined;
  readonly next: string;
  readonly ttlMs: number;
}

export type Operation = Read | Change;

/** The clock in seconds and microseconds, then a position and a value for each key to report. */
export type Reply = readonly (string | number)[];

// ARGV[1] has a letter for each key: r to read, w to write (value, ttl), s to swap (expected, value,
// ttl). Values are never empty, so '' stands for absent. A key is reported if a read found it or its
// swap failed, and under a negative position if Redis refused it.
//
// The text travels with every call. After a SCRIPT FLUSH or a failover, retrying a refused EVALSHA
// would let later batches overtake it.
const SCRIPT = `
local reply, kinds, a = redis.call('TIME'), ARGV[1], 2
for i, key in ipairs(KEYS) do
  local kind = kinds:sub(i, i)
  if kind == 'w' then
    redis.call('SET', key, ARGV[a], 'PX', ARGV[a + 1])
    a = a + 2
  else
    local held = redis.pcall('GET', key) or ''
    if kind == 's' and held == ARGV[a] then
      redis.call('SET', key, ARGV[a + 1], 'PX', ARGV[a + 2])
    elseif kind == 's' or held ~= '' then
      reply[#reply + 1] = held.err and -i or i
      reply[#reply + 1] = held.err or held
    end
    if kind == 's' then a = a + 3 end
  end
end
return reply`.replace(/\n */g, ' ');

/** The arguments of the EVAL that performs `batch`. */
export function encode(batch: readonly Operation[], keyPrefix: string): string[] {
  const args = [SCRIPT, ''];
  let kinds = '';
  for (const operation of batch) {
    if (operation.kind === 'r') {
      for (const key of operation.keys) args.push(keyPrefix + key);
      kinds += 'r'.repeat(operation.keys.length);
    } else {
      args.push(keyPrefix + operation.key);
      kinds += operation.kind;
    }
  }
  args[1] = String(kinds.length);
  args.push(kinds);
  for (const operation of batch) {
    if (operation.kind === 's') args.push(operation.expected ?? '');
    if (operation.kind !== 'r') args.push(operation.next, String(operation.ttlMs));
  }
  return args;
}

/** Gives each operation of `batch` its part of `reply`. */
export function settle(batch: readonly Operation[], reply: Reply): void {
  const now = Number(reply[0]) * 1000 + Number(reply[1]) / 1000;
  const swapped: SwapResult = { swapped: true, now };
  let position = 0;
  let cursor = 2;

  /** What the next key held: '' if nothing, and undefined if it was not reported. */
  const takeReport = (operation: Operation, key: string): string | undefined => {
    position++;
    if (cursor === reply.length || Math.abs(Number(reply[cursor])) !== position) return undefined;
    const isRefusal = Number(reply[cursor++]) < 0;
    const text = reply[cursor++] as string;
    if (isRefusal) operation.reject(new Error(`Redis refused the key "${key}": ${text}`));
    return text;
  };

  for (const operation of batch) {
    if (operation.kind === 'r') {
      operation.resolve({ values: operation.keys.map((key) => takeReport(operation, key)), now });
    } else {
      const held = takeReport(operation, operation.key);
      operation.resolve(
        held === undefined ? swapped : { swapped: false, current: held || undefined, now },
      );
    }
  }
}
