import assert from 'node:assert/strict';
import { ALL_PARTITIONS, partitionOf } from '../stores/partitions.js';
import type { IndexEntry, ListOptions, ScanOptions, StoreIndex } from '../stores/store.js';
import type { Subject } from './store-contract-assertions.js';

export interface IndexSubject {
  readonly index: StoreIndex;
  /** Another replica's view of the same data. */
  readonly peer: StoreIndex;
  /** A collection that nothing has used. */
  readonly collection: string;
}

export const EVERYTHING: ScanOptions = {
  partitions: ALL_PARTITIONS,
  through: Infinity,
  limit: 1000,
};

/** Runs `check` if the store has an index, and then empties the collection, which never expires. */
export function onIndex(
  check: (subject: IndexSubject, stores: Subject) => Promise<void>,
): (subject: Subject) => Promise<void> {
  return async (stores) => {
    const { store, peer, key } = stores;
    if (store.index === undefined) return;
    const subject = { index: store.index, peer: peer.index!, collection: key };
    await check(subject, stores);
    await empty(subject);
  };
}

export async function empty({ index, collection }: IndexSubject): Promise<void> {
  const { entries } = await index.list(collection, { limit: 5000 });
  await Promise.all(entries.map(({ id, value }) => index.swap(collection, id, value, undefined)));
  assert.equal(
    await index.count(collection),
    0,
    'Entries are left after deleting all that were listed.',
  );
}

export function numbered(length: number, scoreOf: (n: number) => number): IndexEntry[] {
  return Array.from({ length }, (_, n) => ({
    id: `id ${n}`,
    value: `value ${n}`,
    score: scoreOf(n),
  }));
}

export async function create(
  { index, collection }: IndexSubject,
  entries: readonly IndexEntry[],
): Promise<void> {
  const results = await Promise.all(
    entries.map(({ id, value, score }) => index.swap(collection, id, undefined, { value, score })),
  );
  const refused = entries.filter((_, n) => !results[n]!.swapped).map(({ id }) => id);
  assert.deepEqual(refused, [], 'New ids were taken for entries that exist.');
}

/** In the order of the ids' bytes, and without any field that a store may have added. */
function inIdOrder(entries: readonly IndexEntry[]): IndexEntry[] {
  return plain(entries).sort((a, b) => Buffer.compare(Buffer.from(a.id), Buffer.from(b.id)));
}

function plain(entries: readonly IndexEntry[]): IndexEntry[] {
  return entries.map(({ id, value, score }) => ({ id, value, score }));
}

/** Asserts that every method shows another replica these entries and no others. */
export async function assertHolds(
  subject: IndexSubject,
  entries: readonly IndexEntry[],
): Promise<void> {
  const { peer, collection } = subject;
  const { values } = await peer.read(
    collection,
    entries.map(({ id }) => id),
  );
  assert.deepEqual(
    values,
    entries.map(({ value }) => value),
  );
  assert.equal(await peer.count(collection), entries.length);
  await assertLists(subject, entries, { limit: entries.length + 1 });
  await assertScans(subject, entries, {
    ...EVERYTHING,
    limit: (entries.length + 1) * ALL_PARTITIONS.length,
  });
}

/** Asserts that a page is the right one of a collection that holds `all`. */
export async function assertLists(
  { peer, collection }: IndexSubject,
  all: readonly IndexEntry[],
  options: ListOptions,
): Promise<void> {
  const { prefix = '', after = '', limit } = options;
  const expected = inIdOrder(all).filter(
    ({ id }) => id.startsWith(prefix) && Buffer.compare(Buffer.from(id), Buffer.from(after)) > 0,
  );
  const { entries } = await peer.list(collection, options);
  assert.deepEqual(plain(entries), expected.slice(0, limit));
}

/** Asserts that a scan is a right one of a collection that holds `all`. */
export async function assertScans(
  { peer, collection }: IndexSubject,
  all: readonly IndexEntry[],
  options: ScanOptions,
): Promise<void> {
  const { partitions, through, limit } = options;
  const { entries, nextScore } = await peer.scan(collection, options);
  const returned = new Set(entries.map(({ id }) => id));
  const candidates = all
    .filter(({ id }) => partitions.includes(partitionOf(id)))
    .sort((a, b) => a.score - b.score);
  const due = candidates.filter(({ score }) => score <= through);
  const scores = entries.map(({ score }) => score);

  assert.ok(entries.length <= limit, `A scan for ${limit} entries returned ${entries.length}.`);
  assert.deepEqual(inIdOrder(entries), inIdOrder(due.filter(({ id }) => returned.has(id))));
  assert.deepEqual(
    scores,
    scores.toSorted((a, b) => a - b),
    'A scan must return the lowest first.',
  );
  if (limit > 0) assert.equal(scores[0], due[0]?.score, 'A scan left out the lowest entry.');
  const share = Math.min(due.length, Math.floor(limit / partitions.length));
  assert.ok(entries.length >= share, "A scan returned less than one partition's share.");
  const next = candidates.find(({ id }) => !returned.has(id));
  assert.equal(nextScore, next?.score, 'nextScore must be the lowest score that was not returned.');
}
