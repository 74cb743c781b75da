import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SchedulingStore } from '../stores/store.js';
import { MINUTE } from '../support/duration.js';

export interface Subject {
  readonly store: SchedulingStore;
  /** Another replica's view of the same data. */
  readonly peer: SchedulingStore;
  /** A key that nothing has used, and a prefix for more. */
  readonly key: string;
}

/** How far a store that has to estimate its server's clock may be off. */
export const CLOCK_SLACK_MS = 250;

export async function valueOf(store: SchedulingStore, key: string): Promise<string | undefined> {
  return (await store.read([key])).values[0];
}

export async function timeOf(store: SchedulingStore): Promise<number> {
  return (await store.read([])).now;
}

/** Waits until the store's clock has moved on by `ms`, or should long have. */
export async function letPass(store: SchedulingStore, ms: number): Promise<void> {
  const until = (await timeOf(store)) + ms;
  await sleep(ms);
  for (let tries = 0; tries < 20 && (await timeOf(store)) <= until; tries++) await sleep(50);
}

export async function assertSwapFails(
  store: SchedulingStore,
  key: string,
  expected: string | undefined,
  held: string | undefined,
): Promise<void> {
  const { swapped, current } = await store.swap(key, expected, 'intruder', MINUTE);
  assert.equal(swapped, false, 'A swap succeeded although the key did not hold what it expected.');
  assert.equal(current, held, 'A failed swap must return what the key holds.');
  assert.equal(await valueOf(store, key), held, 'A failed swap changed the key.');
}

export async function assertSwaps(
  store: SchedulingStore,
  key: string,
  expected: string | undefined,
  next: string,
  ttlMs = MINUTE,
): Promise<void> {
  const { swapped } = await store.swap(key, expected, next, ttlMs);
  assert.equal(swapped, true, 'A swap failed although the key held what it expected.');
}

export async function assertOneWinner(
  { store, peer, key }: Subject,
  expected: string | undefined,
  bid: (index: number) => string,
): Promise<void> {
  // Connected beforehand, so that neither has a head start.
  await Promise.all([store.read([key]), peer.read([key])]);
  const results = await Promise.all(
    Array.from({ length: 16 }, (_, n) =>
      (n % 2 ? store : peer).swap(key, expected, bid(n), MINUTE),
    ),
  );
  const winners = results.flatMap(({ swapped }, index) => (swapped ? [bid(index)] : []));
  assert.equal(winners.length, 1, `${winners.length} of 16 simultaneous swaps won.`);
  assert.equal(await valueOf(store, key), winners[0]);
  for (const { swapped, current } of results) if (!swapped) assert.equal(current, winners[0]);
}
