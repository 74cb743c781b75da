import { describe, it } from 'vitest';
import { memoryStore } from '../../lib/stores/memory.js';
import { ALL_PARTITIONS } from '../../lib/stores/partitions.js';
import type { SchedulingStore, StoreIndex } from '../../lib/stores/store.js';
import { storeContract } from '../../lib/testing/store-contract.js';
import { describeContract } from './suites.js';

type Fault = (sound: SchedulingStore) => Partial<SchedulingStore>;

const same = <T>(value: T) => value;

/** A store that alters what passes through it. */
function altering({
  key = same<string>,
  value = same<string>,
  ttl = same<number>,
  now = same<number>,
}): Fault {
  const timed = <T extends { now: number }>(result: T) => ({ ...result, now: now(result.now) });
  return (sound) => ({
    read: (keys) => sound.read(keys.map(key)).then(timed),
    write: (name, next, ttlMs) => sound.write(key(name), value(next), ttl(ttlMs)),
    swap: (name, expected, next, ttlMs) =>
      sound.swap(key(name), expected && value(expected), value(next), ttl(ttlMs)).then(timed),
  });
}

const getThenSet: Fault = (sound) => ({
  async swap(key, expected, next, ttlMs) {
    const { values, now } = await sound.read([key]);
    if (values[0] !== expected) return { swapped: false, current: values[0], now };
    await sound.write(key, next, ttlMs);
    return { swapped: true, now };
  },
});

const hidesCurrent: Fault = (sound) => ({
  swap: async (...args) => ({ ...(await sound.swap(...args)), current: undefined }),
});

const dropsAbsentKeys: Fault = (sound) => ({
  async read(keys) {
    const { values, now } = await sound.read(keys);
    return { values: values.filter(Boolean), now };
  },
});

const FAULTS: [string, Fault, RegExp][] = [
  ['gets and then sets', getThenSet, /simultaneous swaps create/],
  ['hides the current value', hidesCurrent, /swaps only if/],
  ['leaves absent keys out of a read', dropsAbsentKeys, /many keys, in order/],
  ['claims to be shared and is not', () => ({ scope: 'cluster' }), /other replicas/],
  ['never expires', altering({ ttl: () => Infinity }), /expired key as absent/],
  ['reads the ttl as seconds', altering({ ttl: (ms) => ms * 1000 }), /expired key as absent/],
  ['overflows a 32-bit ttl', altering({ ttl: (ms) => ms | 0 }), /ten years/],
  ['folds the case of keys', altering({ key: (key) => key.toLowerCase() }), /keys apart/],
  ['truncates keys', altering({ key: (key) => key.slice(0, 191) }), /keys apart/],
  ['trims values', altering({ value: (text) => text.trim() }), /swaps only if/],
  ['truncates values', altering({ value: (text) => text.slice(0, 65_535) }), /text unchanged/],
  ['tells the time in seconds', altering({ now: (ms) => ms / 1000 }), /epoch milliseconds/],
  ['tells the time in microseconds', altering({ now: (ms) => ms * 1000 }), /epoch milliseconds/],
  ['rounds the time to seconds', altering({ now: (ms) => ms - (ms % 1000) }), /keeps pace/],
];

type IndexFault = (sound: StoreIndex) => Partial<StoreIndex>;

const INDEX_FAULTS: [string, IndexFault, RegExp][] = [
  [
    'reads and then swaps',
    (sound) => ({
      async swap(collection, id, expected, next) {
        const { values, now } = await sound.read(collection, [id]);
        if (values[0] !== expected) return { swapped: false, current: values[0], now };
        const latest = await sound.read(collection, [id]);
        await sound.swap(collection, id, latest.values[0], next);
        return { swapped: true, now };
      },
    }),
    /simultaneous swaps change an entry/,
  ],
  [
    'cuts scores to 32 bits',
    (sound) => ({
      swap: (collection, id, expected, next) =>
        sound.swap(collection, id, expected, next && { ...next, score: next.score | 0 }),
    }),
    /any score/,
  ],
  [
    'trims ids',
    (sound) => ({ swap: (collection, id, ...rest) => sound.swap(collection, id.trim(), ...rest) }),
    /any ids/,
  ],
  [
    'lists by UTF-16 units',
    (sound) => ({
      async list(...args) {
        const { entries, now } = await sound.list(...args);
        return { entries: entries.toSorted((a, b) => (a.id < b.id ? -1 : 1)), now };
      },
    }),
    /any ids/,
  ],
  [
    'scans every partition',
    (sound) => ({
      scan: (collection, options) =>
        sound.scan(collection, { ...options, partitions: ALL_PARTITIONS }),
    }),
    /by partition and score/,
  ],
  [
    'hides the next score',
    (sound) => ({
      scan: async (...args) => ({ ...(await sound.scan(...args)), nextScore: undefined }),
    }),
    /by partition and score/,
  ],
];

describeContract('memoryStore', memoryStore);

describe('storeContract', () => {
  it.concurrent.for(FAULTS)('catches a store that %s', async ([, fault, checkName], { expect }) => {
    const checks = storeContract(() => {
      const sound = memoryStore();
      return { name: 'broken', scope: 'process', ...altering({})(sound), ...fault(sound) } as never;
    });

    const check = checks.find(({ name }) => checkName.test(name))!;

    await expect(check.run()).rejects.toMatchObject({ code: 'ERR_ASSERTION' });
  });

  it.for(INDEX_FAULTS)('catches an index that %s', async ([, fault, checkName], { expect }) => {
    const checks = storeContract(() => {
      const store = memoryStore();
      const index = Object.assign(Object.create(store.index!), fault(store.index!));
      return Object.assign(store, { index });
    });

    const check = checks.find(({ name }) => checkName.test(name))!;

    await expect(check.run()).rejects.toMatchObject({ code: 'ERR_ASSERTION' });
  });
});
