/** The one key that the store keeps for itself. It never holds a record. */
export const CLOCK_KEY = 'scheduling:clock';

/** In the year 2223, which leaves every difference exact in Lua's numbers. */
const FAR_FUTURE_MS = 8e12;

// A key that expires at a known instant tells the time by how long it has left. The instant is set
// anew each time, because moving a key to another node or server shifts it.
const SCRIPT = `
if redis.call('PEXPIREAT', KEYS[1], ARGV[1]) == 0 then
  redis.call('SET', KEYS[1], 'clock')
  redis.call('PEXPIREAT', KEYS[1], ARGV[1])
end
return ARGV[1] - redis.call('PTTL', KEYS[1])`;

/** The arguments of an EVAL that answers with the epoch milliseconds, and does not use TIME. */
export function encodeClock(keyPrefix: string): string[] {
  return [SCRIPT, '1', keyPrefix + CLOCK_KEY, String(FAR_FUTURE_MS)];
}
