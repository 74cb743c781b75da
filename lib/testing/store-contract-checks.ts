import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SchedulingStore } from '../stores/store.js';
import { DAY, MINUTE } from '../support/duration.js';
import {
  assertOneWinner,
  assertSwapFails,
  assertSwaps,
  CLOCK_SLACK_MS,
  letPass,
  type Subject,
  timeOf,
  valueOf,
} from './store-contract-assertions.js';

export const CHECKS: Record<string, (subject: Subject) => Promise<void>> = {
  async 'has a name and a scope'({ store }) {
    assert.match(store.name, /\S/);
    assert.match(store.scope, /^(process|host|cluster)$/);
  },

  async 'writes over anything, and shows it to other replicas at once'({ store, peer, key }) {
    assert.equal(await valueOf(peer, key), undefined);
    for (const value of ['first', 'second']) {
      await store.write(key, value, MINUTE);
      assert.equal(await valueOf(peer, key), value);
    }
  },

  async 'reads no keys, repeated keys and many keys, in order'({ store, key }) {
    assert.deepEqual((await store.read([])).values, []);
    const keys = Array.from({ length: 2500 }, (_, index) => key + (index % 2400));
    const written = new Set(keys.filter((_, index) => index % 47 === 0));
    await Promise.all([...written].map((each) => store.write(each, each, MINUTE)));
    const expected = keys.map((each) => (written.has(each) ? each : undefined));
    assert.deepEqual((await store.read(keys)).values, expected);
  },

  async 'swaps only if the key holds exactly what was expected'({ store, peer, key }) {
    await assertSwapFails(store, key, 'held', undefined);
    await assertSwaps(store, key, undefined, 'held');
    for (const wrong of [undefined, 'other', 'HELD', 'held ', 'hel', 'héld']) {
      await assertSwapFails(peer, key, wrong, 'held');
    }
    await assertSwaps(peer, key, 'held', 'held');
    await assertSwaps(peer, key, 'held', '1');
    await assertSwapFails(store, key, '1.0', '1');
  },

  async 'lets one of many simultaneous swaps create a key'(subject) {
    await assertOneWinner(subject, undefined, (index) => `bid ${index}`);
    await assertOneWinner({ ...subject, key: `${subject.key}same` }, undefined, () => 'same bid');
  },

  async 'lets one of many simultaneous swaps replace a value'(subject) {
    await subject.store.write(subject.key, 'old', MINUTE);
    await assertOneWinner(subject, 'old', (index) => `bid ${index}`);
  },

  async 'lets one of many simultaneous swaps take an expired key'(subject) {
    await subject.store.write(subject.key, 'old', 1);
    await letPass(subject.store, CLOCK_SLACK_MS);
    await assertOneWinner(subject, undefined, (index) => `bid ${index}`);
  },

  async 'loses no update under contention'({ store, peer, key }) {
    async function countTo10(replica: SchedulingStore): Promise<void> {
      let seen: string | undefined;
      for (let counted = 0, tries = 0; counted < 10; tries++) {
        assert.ok(tries < 1000, 'Swaps keep failing with the value that the last one returned.');
        const next = String(Number(seen ?? 0) + 1);
        const { swapped, current } = await replica.swap(key, seen, next, MINUTE);
        seen = swapped ? next : current;
        if (swapped) counted++;
      }
    }
    await Promise.all([store, peer, store, peer].map(countTo10));
    assert.equal(await valueOf(store, key), '40');
  },

  async 'gives each of many simultaneous calls its own answer'({ store, key }) {
    const numbers = Array.from({ length: 90 }, (_, n) => n);
    const held = (n: number): string | undefined => (n % 2 ? `held ${n}` : undefined);
    const expected = (n: number): string | undefined => [undefined, `held ${n}`, 'other'][n % 3];
    await Promise.all(numbers.filter(held).map((n) => store.write(key + n, held(n)!, MINUTE)));
    await Promise.all(
      numbers.map((n) =>
        held(n) === expected(n)
          ? assertSwaps(store, key + n, expected(n), 'new')
          : assertSwapFails(store, key + n, expected(n), held(n)),
      ),
    );
  },

  async 'treats an expired key as absent in every method'({ store, key }) {
    await store.write(`${key}read`, 'old', 100);
    await store.write(`${key}replace`, 'old', 100);
    await assertSwaps(store, `${key}create`, undefined, 'old', 100);
    await letPass(store, 100 + CLOCK_SLACK_MS);
    await assertSwapFails(store, `${key}replace`, 'old', undefined);
    await assertSwaps(store, `${key}create`, undefined, 'new');
    assert.equal(await valueOf(store, `${key}read`), undefined, 'A key outlived its time.');
  },

  async 'keeps a key for all of its time'({ store, key }) {
    const expiresAt = (await timeOf(store)) + 1900;
    await store.write(key, 'kept', 1900);
    await sleep(1300);
    const { values, now } = await store.read([key]);
    if (now < expiresAt - CLOCK_SLACK_MS) assert.equal(values[0], 'kept', 'A key expired early.');
  },

  async 'sets a new expiry with each change, and none with a failed swap'({ store, key }) {
    const keys = ['longer', 'shorter', 'rewritten', 'refused'].map((name) => key + name);
    const [longer, shorter, rewritten, refused] = keys as [string, string, string, string];
    await Promise.all([store.write(longer, 'old', 1500), store.write(shorter, 'old', MINUTE)]);
    await assertSwaps(store, longer, 'old', 'old', MINUTE);
    await assertSwaps(store, shorter, 'old', 'new', 100);
    await store.write(rewritten, 'old', MINUTE);
    await store.write(rewritten, 'new', 100);
    await store.write(refused, 'old', 1500);
    await store.swap(refused, 'other', 'new', MINUTE);
    await letPass(store, 1500 + CLOCK_SLACK_MS);
    assert.deepEqual((await store.read(keys)).values, ['old', undefined, undefined, undefined]);
  },

  async 'keeps keys for a month and for ten years'({ store, key }) {
    const lifetimes = [25 * DAY, 30 * DAY, 31 * DAY, 3653 * DAY];
    for (const ttlMs of lifetimes) await assertSwaps(store, key + ttlMs, undefined, 'kept', ttlMs);
    await sleep(20);
    for (const ttlMs of lifetimes) await assertSwaps(store, key + ttlMs, 'kept', 'done', 1);
  },

  async 'tells keys apart by case, punctuation and their 250th character'({ store, key }) {
    const punctuation = [...'!"#$%&\'()*+,-./:;<=>?@[\\]^_`{|}~'];
    const keys = [
      ...['a', 'A', '/../a', '%41', '{a}', ...punctuation].map((ending) => key + ending),
      ...['1', '2'].map((ending) => key.padEnd(249, 'x') + ending),
    ];
    for (const each of keys) await assertSwaps(store, each, undefined, each);
    assert.deepEqual((await store.read(keys)).values, keys);
  },

  async 'returns any text unchanged, up to 300 kB'({ store, key }) {
    const awkward = [
      '0',
      'null',
      ' ',
      '{"a": 1}',
      `'"\\;--$1?`,
      'a\r\nEND\r\n',
      '\0',
      '\ufeffé漢😀',
    ];
    let previous: string | undefined;
    for (const value of [...awkward, 'x'.repeat(300_000), '漢'.repeat(100_000), 'small']) {
      await assertSwaps(store, key, previous, value);
      assert.ok(
        (await valueOf(store, key)) === value,
        `Changed: ${JSON.stringify(value.slice(0, 20))}`,
      );
      previous = value;
    }
  },

  async 'tells the time in epoch milliseconds, with every answer'({ store, key }) {
    const times = [
      await timeOf(store),
      (await store.swap(key, undefined, 'held', MINUTE)).now,
      (await store.swap(key, undefined, 'held', MINUTE)).now,
      (await store.read([key])).now,
    ];
    for (const [index, time] of times.entries()) {
      assert.ok(Math.abs(time - Date.now()) < 7 * DAY, `${time} is not the time in milliseconds.`);
      assert.ok(
        time >= (times[index - 1] ?? time),
        `The clock ran backwards: ${times.join(', ')}.`,
      );
    }
  },

  async 'has a clock that keeps pace, and that replicas agree on'({ store, peer }) {
    await Promise.all([timeOf(store), timeOf(peer)]);
    for (let round = 0; round < 3; round++) {
      const startedAt = performance.now();
      const before = await timeOf(store);
      await sleep(400);
      const passed = (await timeOf(peer)) - before;
      const atMost = performance.now() - startedAt;
      assert.ok(
        passed > 400 - CLOCK_SLACK_MS && passed < atMost + CLOCK_SLACK_MS,
        `The clock moved ${passed} ms in ${Math.round(atMost)} ms.`,
      );
    }
  },

  async 'works again after it was closed'({ store, key }) {
    await store.write(key, 'kept', MINUTE);
    await store.close?.();
    await store.close?.();
    assert.equal(await valueOf(store, key), 'kept');
  },
};
