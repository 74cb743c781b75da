import { createHash } from 'node:crypto';
import { MemcacheClient } from 'memcache-client';
import { chunks } from '../shared/chunks.js';
import { Connection, type Session } from '../shared/connection.js';
import { EstimatedClock } from '../shared/estimated-clock.js';
import { KeyOrderedStore, type UnorderedStore } from '../shared/key-order.js';
import { readUrl, refuseTarget, type Usage } from '../shared/url.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';

/** Stored as `<expiry in epoch milliseconds>:<value>`, since memcached's own expiry is too coarse. */
interface Item {
  readonly value: string;
  readonly casUniq: string;
}

const USAGE: Usage = {
  factory: 'memcachedStore',
  takes: 'the URL of one server, such as memcached://localhost:11211',
  protocols: ['memcached'],
};
const KEYS_PER_GET = 500;
const CHECK_CLOCK_EVERY_MS = 10_000;
/** Memcached reads a longer lifetime as a date, and a date past 2038 overflows. */
const LONGEST_LIFETIME_S = 30 * 24 * 60 * 60;
const LIFETIME_MARGIN_S = 5;
const LOST_RACE = /^(EXISTS|NOT_FOUND|NOT_STORED)/;

class MemcachedStore implements UnorderedStore {
  readonly name = 'memcached';
  readonly scope = 'cluster';
  private readonly connection: Connection<MemcacheClient>;
  private readonly clock = new EstimatedClock(() => this.askTime(), CHECK_CLOCK_EVERY_MS);

  constructor(server: string) {
    this.connection = new Connection('Memcached', () => openSession(server));
  }

  async read(keys: readonly string[]): Promise<ReadResult> {
    // An empty read must still find out that the server is down.
    const parts = keys.length > 0 ? chunks(keys, KEYS_PER_GET) : [['']];
    const items = (await Promise.all(parts.map((part) => this.fetch(part)))).flat();
    const now = await this.clock.now();
    return { values: keys.map((_, index) => liveValue(items[index], now)), now };
  }

  async swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    for (;;) {
      const [item] = await this.fetch([key]);
      const now = await this.clock.now();
      const current = liveValue(item, now);
      if (current !== expected) return { swapped: false, current, now };
      if (item?.casUniq === '0') throw new Error('Memcached was started with CAS disabled (-C).');
      try {
        await this.put(item ? 'cas' : 'add', key, next, now, ttlMs, item?.casUniq);
        return { swapped: true, now };
      } catch (error) {
        if (!LOST_RACE.test((error as Error).message)) throw error;
      }
    }
  }

  async write(key: string, value: string, ttlMs: number): Promise<void> {
    await this.put('set', key, value, await this.clock.now(), ttlMs);
  }

  unref(): void {
    this.connection.unref();
  }

  async close(): Promise<void> {
    this.clock.stop();
    this.connection.close();
  }

  private async fetch(keys: readonly string[]): Promise<(Item | undefined)[]> {
    const names = keys.map(itemName);
    const found = await this.connection.use((client) => client.gets(names));
    return names.map((name) => (found as unknown as Record<string, Item>)[name]);
  }

  private put(
    command: 'set' | 'add' | 'cas',
    key: string,
    value: string,
    now: number,
    ttlMs: number,
    casUniq?: string,
  ): Promise<unknown> {
    const seconds = Math.ceil(ttlMs / 1000) + LIFETIME_MARGIN_S;
    // Zero leaves the item to eviction.
    const lifetime = seconds > LONGEST_LIFETIME_S ? 0 : seconds;
    const text = `${Math.ceil(now + ttlMs)}:${value}`;
    return this.connection.use((client) =>
      client.store(command, itemName(key), text, { lifetime, casUniq }),
    );
  }

  private async askTime(): Promise<number> {
    const stats = await this.connection.use((client) => client.cmd<{ STAT?: string[][] }>('stats'));
    const seconds = stats.STAT?.find(([name]) => name === 'time')?.[1];
    if (seconds === undefined) throw new Error('Memcached does not tell its time in "stats".');
    return Number(seconds) * 1000;
  }
}

function openSession(server: string): Session<MemcacheClient> {
  // The connection has its own watchdog. The client's would take a step of our clock for a timeout.
  const client = new MemcacheClient({ server, noDelay: true, cmdTimeout: Infinity });
  return { client, close: () => client.shutdown() };
}

/** Hashed, so that the longest key leaves room for a prefix that sets it apart from cached data. */
function itemName(key: string): string {
  return `scheduling:v1:${createHash('sha256').update(key).digest('base64url')}`;
}

function liveValue(item: Item | undefined, now: number): string | undefined {
  if (item === undefined) return undefined;
  const colon = item.value.indexOf(':');
  return Number(item.value.slice(0, colon)) > now ? item.value.slice(colon + 1) : undefined;
}

/**
 * Keeps everything in one memcached server. With several, replicas that disagreed about which are
 * up would each be granted the same lock.
 */
export function memcachedStore(url: string | undefined): SchedulingStore {
  const isBareAddress = typeof url === 'string' && /^\s*[\w.-]+(:\d+)?\s*$/.test(url);
  const { hostname, port, username, password } = readUrl(
    USAGE,
    isBareAddress ? `memcached://${url.trim()}` : url,
  );
  if (username || password) refuseTarget(USAGE, 'the URL has credentials, which it cannot send');
  if (!/^[\w.-]+$/.test(hostname)) refuseTarget(USAGE, 'its host is not one name or IPv4 address');
  return new KeyOrderedStore(new MemcachedStore(`${hostname}:${port || 11211}`));
}
