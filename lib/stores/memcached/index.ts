import { hash } from 'node:crypto';
import { MemcacheClient } from 'memcache-client';
import { withRecipe } from '../recipe.js';
import { chunks } from '../shared/chunks.js';
import { Connection, type Session } from '../shared/connection.js';
import { EstimatedClock } from '../shared/estimated-clock.js';
import { KeyOrderedStore, type UnorderedStore } from '../shared/key-order.js';
import { readUrl, refuseTarget, type UrlUsage } from '../shared/url.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';
import { ClockCorrection } from './clock-correction.js';
import type { Address } from './host-clock.js';

/** Stored as `<expiry in epoch milliseconds>:<value>`, since memcached's own expiry is too coarse. */
interface Item {
  readonly value: string;
  readonly casUniq: string;
}

/** Items, with memcached's own clock, by which they expire, and the time of day. */
interface Fetched {
  readonly items: (Item | undefined)[];
  readonly serverTime: number;
  readonly now: number;
}

const USAGE: UrlUsage = {
  factory: 'memcachedStore',
  takes: 'the URL of one server, such as memcached://localhost:11211',
  protocols: ['memcached'],
};
const KEYS_PER_GET = 500;
const CHECK_CLOCK_EVERY_MS = 10_000;
/** Memcached reads a longer lifetime as a date, and a date past 2038 overflows. */
const LONGEST_LIFETIME_S = 30 * 24 * 60 * 60;
const LIFETIME_MARGIN_S = 5;
const CORRECTION_ITEM = 'scheduling:v1:clock-correction';
const LOST_RACE = /^(EXISTS|NOT_FOUND|NOT_STORED)/;

class MemcachedStore implements UnorderedStore {
  readonly name = 'memcached';
  readonly scope = 'cluster';
  private readonly connection: Connection<MemcacheClient>;
  private readonly clock = new EstimatedClock(() => this.askTime(), CHECK_CLOCK_EVERY_MS);
  private readonly correction: ClockCorrection;

  constructor(address: Address) {
    this.connection = new Connection('Memcached', () => openSession(address));
    this.correction = new ClockCorrection({
      address,
      askTime: () => this.askTime(),
      save: (ms) =>
        this.connection.use((client) => client.set(CORRECTION_ITEM, String(ms), { lifetime: 0 })),
    });
  }

  async read(keys: readonly string[]): Promise<ReadResult> {
    const { items, serverTime, now } = await this.fetch(keys);
    return { values: items.map((item) => liveValue(item, serverTime)), now };
  }

  async swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    for (;;) {
      const { items, serverTime, now } = await this.fetch([key]);
      const [item] = items;
      const current = liveValue(item, serverTime);
      if (current !== expected) return { swapped: false, current, now };
      if (item?.casUniq === '0') throw new Error('Memcached was started with CAS disabled (-C).');
      try {
        await this.put(item ? 'cas' : 'add', key, next, serverTime, ttlMs, item?.casUniq);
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
    this.correction.stop();
    this.connection.close();
  }

  private async fetch(keys: readonly string[]): Promise<Fetched> {
    const parts = chunks([CORRECTION_ITEM, ...keys.map(itemName)], KEYS_PER_GET);
    const [stored, ...items] = (await Promise.all(parts.map((part) => this.get(part)))).flat();
    const serverTime = await this.clock.now();
    const correction = await this.correction.current(Number(stored?.value ?? 0), serverTime);
    return { items, serverTime, now: serverTime + correction };
  }

  private async get(names: string[]): Promise<(Item | undefined)[]> {
    const found = await this.connection.use((client) => client.gets(names));
    return names.map((name) => (found as unknown as Record<string, Item>)[name]);
  }

  private put(
    command: 'set' | 'add' | 'cas',
    key: string,
    value: string,
    serverTime: number,
    ttlMs: number,
    casUniq?: string,
  ): Promise<unknown> {
    const seconds = Math.ceil(ttlMs / 1000) + LIFETIME_MARGIN_S;
    // Zero leaves the item to eviction.
    const lifetime = seconds > LONGEST_LIFETIME_S ? 0 : seconds;
    const text = `${Math.ceil(serverTime + ttlMs)}:${value}`;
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

function openSession({ host, port }: Address): Session<MemcacheClient> {
  const server = `${host}:${port}`;
  // The connection has its own watchdog. The client's would take a step of our clock for a timeout.
  const client = new MemcacheClient({ server, noDelay: true, cmdTimeout: Infinity });
  return { client, close: () => client.shutdown() };
}

/** Hashed, so that the longest key leaves room for a prefix that sets it apart from cached data. */
function itemName(key: string): string {
  return `scheduling:v1:${hash('sha256', key, 'base64url')}`;
}

function liveValue(item: Item | undefined, serverTime: number): string | undefined {
  if (item === undefined) return undefined;
  const colon = item.value.indexOf(':');
  return Number(item.value.slice(0, colon)) > serverTime ? item.value.slice(colon + 1) : undefined;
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
  const store = new MemcachedStore({ host: hostname, port: Number(port || 11211) });
  return withRecipe(new KeyOrderedStore(store), () => ({ driver: 'memcache-client', url: url! }));
}
