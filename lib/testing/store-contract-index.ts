import assert from 'node:assert/strict';
import { ALL_PARTITIONS } from '../stores/partitions.js';
import type { IndexEntry, StoreIndex } from '../stores/store.js';
import { CLOCK_SLACK_MS, type Subject, timeOf } from './store-contract-assertions.js';
import {
  assertHolds,
  assertLists,
  assertScans,
  create,
  empty,
  EVERYTHING,
  type IndexSubject,
  numbered,
  onIndex,
} from './store-contract-index-assertions.js';

const NINE_O_CLOCK = Date.UTC(2030, 0, 1, 9);
const AWKWARD_IDS = [
  ...[
    'a',
    'A',
    'a ',
    ' a',
    'a\0',
    'a\0b',
    'a\x01',
    'a\x02',
    'ab',
    'á',
    'a\u0301',
    '1',
    '01',
    '1.0',
  ],
  ...['\0', '\x010', ' ', '\n', '\ufeff', '\uffff', '😀', '😁', '\u{10ffff}', '__proto__'],
  ...['%', '_', '*', '?', '-', '+', '[a', '(a', '{a}', '../a', `'"\\;--$1`],
  ...['漢'.repeat(200), `${'漢'.repeat(199)}字`, '😀'.repeat(100)],
];

const scored = (id: string, n: number): IndexEntry => ({ id, value: `value ${n}`, score: n });

/** Races 16 swaps of one entry, and asserts that exactly one wins. Returns what that one wrote. */
async function race(
  subject: IndexSubject,
  expected: string | undefined,
  bid: (n: number) => IndexEntry | undefined,
): Promise<IndexEntry | undefined> {
  const { index, peer, collection } = subject;
  const results = await Promise.all(
    Array.from({ length: 16 }, (_, n) =>
      (n % 2 ? index : peer).swap(collection, 'id', expected, bid(n)),
    ),
  );
  const winners = results.flatMap(({ swapped }, n) => (swapped ? [bid(n)] : []));
  assert.equal(winners.length, 1, `${winners.length} of 16 simultaneous swaps won.`);
  const [winner] = winners;
  for (const { swapped, current } of results) if (!swapped) assert.equal(current, winner?.value);
  await assertHolds(subject, winner ? [winner] : []);
  return winner;
}

export const INDEX_CHECKS: Record<string, (subject: Subject) => Promise<void>> = {
  'creates, moves and deletes an entry of its index': onIndex(async (subject) => {
    const { index, collection } = subject;
    await assertHolds(subject, []);
    let held: string | undefined;
    for (const [value, score] of [['a', 5], ['b', 9], ['b', 2], [], [], ['c', 1]] as const) {
      const next = value && { id: 'id', value, score };
      assert.equal((await index.swap(collection, 'id', held, next)).swapped, true);
      await assertHolds(subject, next ? [next] : []);
      held = value;
    }
  }),

  'changes nothing in its index with a failed swap': onIndex(async (subject) => {
    const { index, collection } = subject;
    const entry = { id: 'held', value: 'held', score: 1 };
    await create(subject, [entry]);
    for (const next of [{ value: 'intruder', score: 2 }, undefined]) {
      for (const wrong of [undefined, 'HELD', 'held ', 'hel', 'héld']) {
        const { swapped, current } = await index.swap(collection, 'held', wrong, next);
        assert.deepEqual([swapped, current], [false, 'held']);
      }
      const { swapped, current } = await index.swap(collection, 'absent', 'held', next);
      assert.deepEqual([swapped, current], [false, undefined]);
      await assertHolds(subject, [entry]);
    }
  }),

  'lets one of many simultaneous swaps change an entry of its index': onIndex(async (subject) => {
    await assertHolds(subject, []);
    const created = await race(subject, undefined, (n) => scored('id', n));
    const replaced = await race(subject, created!.value, (n) => scored('id', 100 + n));
    await race(subject, replaced!.value, () => undefined);
    await race(subject, undefined, () => scored('id', 0));
    await race(subject, 'value 0', (n) => (n % 3 ? scored('id', n) : undefined));
  }),

  'gives each of many simultaneous swaps in its index its own answer': onIndex(async (subject) => {
    const { index, collection } = subject;
    const entries = numbered(120, (n) => n);
    await create(
      subject,
      entries.filter((_, n) => n % 2),
    );
    const outcomes = entries.map(async (entry, n) => {
      const held = n % 2 ? entry : undefined;
      const expected = [undefined, entry.value, 'other'][n % 3];
      const next = n % 5 ? scored(entry.id, 1000 + n) : undefined;
      const { swapped, current } = await index.swap(collection, entry.id, expected, next);
      assert.equal(swapped, expected === held?.value);
      if (!swapped) assert.equal(current, held?.value);
      return (swapped ? next : held) ?? [];
    });
    await assertHolds(subject, (await Promise.all(outcomes)).flat());
  }),

  'hands each due entry of its index to one of several replicas': onIndex(async (subject) => {
    const { index, peer, collection } = subject;
    const entries = numbered(300, () => NINE_O_CLOCK);
    const claimed: string[] = [];
    async function claim(replica: StoreIndex, { id, value, score }: IndexEntry): Promise<void> {
      assert.ok(
        value !== 'claimed' && score === NINE_O_CLOCK,
        'A value and its score changed apart.',
      );
      const next = { value: 'claimed', score: NINE_O_CLOCK + 1 };
      if ((await replica.swap(collection, id, value, next)).swapped) claimed.push(id);
    }
    async function drain(replica: StoreIndex): Promise<void> {
      for (let scans = 0; scans <= entries.length; scans++) {
        const found = await replica.scan(collection, {
          ...EVERYTHING,
          through: NINE_O_CLOCK,
          limit: 40,
        });
        if (found.entries.length === 0) return;
        await Promise.all(found.entries.map((entry) => claim(replica, entry)));
      }
      assert.fail('Scans keep returning entries that are no longer due.');
    }
    await create(subject, entries);
    await Promise.all([index, peer, index, peer].map(drain));
    assert.deepEqual(claimed.sort(), entries.map(({ id }) => id).sort());
  }),

  'scans and counts its index by partition and score': onIndex(async (subject) => {
    const entries = numbered(150, (n) => NINE_O_CLOCK + ((n * 37) % 50));
    await create(subject, entries);
    for (const through of [-1, 0, 20.5, 49].map((offset) => NINE_O_CLOCK + offset)) {
      for (const partitions of [ALL_PARTITIONS, [15, 0, 7], [3]]) {
        for (const limit of [0, 1, 7, 200]) {
          await assertScans(subject, entries, { partitions, through, limit });
        }
      }
      const due = entries.filter(({ score }) => score <= through);
      assert.equal(await subject.peer.count(subject.collection, { through }), due.length);
    }
  }),

  'keeps any score and any value in its index': onIndex(async (subject) => {
    const { MAX_SAFE_INTEGER: most } = Number;
    const scores = [-most, -1, 0, 2 ** 31, NINE_O_CLOCK + 1, most - 1, most];
    const values = ['0', ' ', '\0', '\x010', `'"\\;--$1?\r\n`, '\ufeffé😀', '漢'.repeat(100_000)];
    const entries = scores.map((score, n) => ({ id: `${n}`, value: values[n]!, score }));
    await create(subject, entries);
    await assertHolds(subject, entries);
    for (const through of [-Infinity, ...scores]) {
      await assertScans(subject, entries, { ...EVERYTHING, through });
    }
  }),

  'tells any ids in its index apart, and lists them by their bytes': onIndex(async (subject) => {
    const entries = AWKWARD_IDS.map(scored);
    await create(subject, entries);
    await assertHolds(subject, entries);
    for (const id of AWKWARD_IDS) {
      await assertLists(subject, entries, { after: id, limit: 3 });
      await assertLists(subject, entries, { prefix: id, limit: 50 });
    }
    for (const after of ['', 'A', 'a', 'a\0a', 'b']) {
      await assertLists(subject, entries, { prefix: 'a', after, limit: 4 });
    }
    await assertLists(subject, entries, { limit: 0 });
  }),

  'reads repeated ids and many ids of its index, in order': onIndex(async (subject) => {
    const entries = numbered(60, (n) => n);
    await create(subject, entries);
    const numbers = Array.from({ length: 2500 }, (_, n) => n % 2450);
    const { values } = await subject.peer.read(
      subject.collection,
      numbers.map((n) => `id ${n}`),
    );
    assert.deepEqual(
      values,
      numbers.map((n) => entries[n]?.value),
    );
  }),

  'keeps the collections of its index apart': onIndex(async (subject, { store, key }) => {
    const endings = ['', 'a', 'A', '{', '%7B', '{}', '{a}', `'\\/../a`];
    const longest = ['1', '2'].map((ending) => key.padEnd(249, 'x') + ending);
    const names = [...endings.map((ending) => key + ending), ...longest];
    const subjects = names.map((collection) => ({ ...subject, collection }));
    await store.write(key, 'a key of the same name', 60_000);
    await Promise.all(subjects.map((each, n) => create(each, [scored('id', n)])));
    await Promise.all(subjects.map((each, n) => assertHolds(each, [scored('id', n)])));
    await Promise.all(subjects.map(empty));
  }),

  "tells the store's time with every answer of its index": onIndex(
    async ({ index, collection }, { store }) => {
      const before = await timeOf(store);
      const answers = [
        await index.read(collection, []),
        await index.swap(collection, 'id', undefined, { value: 'held', score: 1 }),
        await index.swap(collection, 'id', undefined, undefined),
        await index.scan(collection, EVERYTHING),
        await index.list(collection, { limit: 1 }),
      ];
      const after = await timeOf(store);
      for (const { now } of answers) {
        const isInTime = now >= before - CLOCK_SLACK_MS && now <= after + CLOCK_SLACK_MS;
        assert.ok(isInTime, `${now} is not between ${before} and ${after}.`);
      }
    },
  ),

  'keeps its index after it was closed': onIndex(async (subject, { store }) => {
    const entries = numbered(3, (n) => n);
    await create(subject, entries);
    await store.close?.();
    await assertHolds({ ...subject, peer: subject.index }, entries);
  }),
};
