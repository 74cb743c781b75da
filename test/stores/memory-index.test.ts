import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { memoryStore, partitionOf, PARTITIONS } from '../../lib/index.js';
import { assertHolds } from '../../lib/testing/store-contract-index-assertions.js';

describe('partitionOf', () => {
  it('never changes, because stored entries lie where it says', () => {
    expect(['a', 'tenant-1', 'tenant-2', '漢😀'].map(partitionOf)).toMatchInlineSnapshot(`
      [
        0,
        9,
        12,
        6,
      ]
    `);
  });

  it.each(['', 'tenant-'])('spreads the ids "%s0" and up evenly', (prefix) => {
    const sizes = Array.from({ length: PARTITIONS }, () => 0);

    for (let n = 0; n < PARTITIONS * 1000; n++) sizes[partitionOf(prefix + n)]!++;

    expect(sizes.filter((size) => Math.abs(size - 1000) > 150)).toEqual([]);
  });
});

describe('the index of memoryStore', () => {
  it('stays sorted while it grows to thousands of entries and shrinks again', async () => {
    const index = memoryStore().index!;
    const subject = { index, peer: index, collection: 'c' };
    const model = new Map();
    const changes = fc.sample(fc.tuple(fc.noBias(fc.nat(20_000)), fc.nat(500)), {
      seed: 1,
      numRuns: 20_000,
    });

    for (const [n, score] of changes) {
      const entry = { id: `${n}`, value: `${score}`, score };
      await index.swap('c', entry.id, model.get(entry.id)?.value, entry);
      model.set(entry.id, entry);
    }
    await assertHolds(subject, [...model.values()]);
    const low = [...model.values()].filter(({ score }) => score <= 400);
    expect(await index.count('c', { through: 400 })).toBe(low.length);
    for (const { id, value } of low) {
      await index.swap('c', id, value, undefined);
      model.delete(id);
    }

    await assertHolds(subject, [...model.values()]);
  });
});
