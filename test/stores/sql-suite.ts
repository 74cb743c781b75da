import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../lib/stores/memory.js';
import { ALL_PARTITIONS } from '../../lib/stores/partitions.js';
import type { SchedulingStore } from '../../lib/stores/store.js';
import { eventually } from '../support/eventually.js';
import { closedAfterTest, MINUTE, valueOf } from './suites.js';

interface Database {
  open(table: string, user?: string): SchedulingStore;
  /** Runs SQL as the administrator, and gives the rows. */
  query(sql: string): Promise<Record<string, unknown>[]>;
  /** Creates the user `limited`, who may use this table and create none. */
  createLimitedUser(table: string): Promise<unknown>;
  deadlocks(): Promise<number>;
  /** Text that only this database's SQL for the index has in the docs. */
  indexMarker: string;
}

const entry = { value: 'first', score: 1 };
const value = fc.constantFrom('a', 'b');
const operation = fc.record({
  key: fc.nat(40),
  isWrite: fc.boolean(),
  expected: fc.option(value, { nil: undefined }),
  next: value,
});

export function describeSql(name: string, database: Database) {
  const open = (table: string, user?: string) => closedAfterTest(database.open(table, user));

  describe(name, () => {
    it('creates its table once when replicas boot together', async () => {
      for (const table of ['boot_1', 'Boot-2', 'order']) {
        const replicas = Array.from({ length: 6 }, () => open(table));

        const results = await Promise.all(replicas.map((s) => s.swap('k', undefined, 'v', MINUTE)));

        expect(results.filter(({ swapped }) => swapped)).toHaveLength(1);
      }
    });

    it('needs no right to create a table that exists, and explains one that does not', async () => {
      await open('granted').write('key', 'old', MINUTE);
      await database.createLimitedUser('granted');
      const store = open('granted', 'limited');

      expect(await store.swap('key', 'old', 'new', MINUTE)).toMatchObject({ swapped: true });
      await expect(store.index!.count('c')).rejects.toThrow(/denied/);
      await database.query('DROP TABLE granted');
      await expect(store.read(['key'])).rejects.toThrow(/cannot be created.*denied.*stores\.md/);
    });

    it('answers a burst on shared keys as the memory store does', async () => {
      const [store, model] = [open('burst'), memoryStore()];
      const property = fc.asyncProperty(fc.array(operation, { size: 'large' }), async (burst) => {
        const outcomes = (target: SchedulingStore) =>
          Promise.all(
            burst.map(async ({ key, isWrite, expected, next }) => {
              if (isWrite) return target.write(`k${key}`, next, MINUTE);
              const { swapped, current } = await target.swap(`k${key}`, expected, next, MINUTE);
              return { swapped, current };
            }),
          );
        expect(await outcomes(store)).toEqual(await outcomes(model));
      });
      await fc.assert(property, { seed: 1, numRuns: 15 });
    });

    it.each([1, 8])('takes an expired row for absent, with %i changes at once', async (count) => {
      const store = open(`expired_${count}`);
      const keys = Array.from({ length: count }, (_, n) => `k${n}`);
      const swapAll = async (expected: string | undefined, next: string) => {
        const results = await Promise.all(keys.map((k) => store.swap(k, expected, next, MINUTE)));
        return results.filter(({ swapped }) => swapped).length;
      };
      await Promise.all(keys.map((key) => store.write(key, 'old', 1)));
      await eventually(async () => expect((await store.read(keys)).values).not.toContain('old'));

      expect(await swapAll('old', 'revived')).toBe(0);
      expect(await swapAll(undefined, 'new')).toBe(count);
      expect((await store.read(keys)).values).toEqual(keys.map(() => 'new'));
    });

    it('has no deadlock between replicas that take the same keys in opposite orders', async () => {
      const replicas = Array.from({ length: 4 }, () => open('contended'));
      const before = await database.deadlocks();

      for (let round = 0; round < 10; round++) {
        const keys = Array.from({ length: 80 }, (_, n) => `${round}:${n}`);
        for (const [expected, next] of [
          [undefined, 'first'],
          ['first', 'second'],
        ] as const) {
          const swaps = replicas.flatMap((store, index) =>
            (index % 2 ? keys : keys.toReversed()).map((k) =>
              store.swap(k, expected, next, MINUTE),
            ),
          );
          expect((await Promise.all(swaps)).filter(({ swapped }) => swapped)).toHaveLength(80);
        }
      }

      await Promise.all(replicas.map((store) => store.close!()));
      expect(await database.deadlocks()).toBe(before);
    });

    it('takes a burst of the largest values', async () => {
      const store = open('large');
      const large = 'x'.repeat(300_000);

      await Promise.all(Array.from({ length: 32 }, (_, n) => store.write(`${n}`, large, MINUTE)));

      expect(await valueOf(store, '31')).toHaveLength(300_000);
    });

    it('creates the table of the index on its first use, once, whatever the name', async () => {
      await open('lazy').write('key', 'value', MINUTE);
      await expect(database.query('SELECT * FROM lazy_index')).rejects.toThrow(/exist/);

      for (const table of ['lazy', 'Lazy-2', 'x'.repeat(63)]) {
        const replicas = Array.from({ length: 6 }, () => open(table));
        await replicas[0]!.write('key', 'value', MINUTE);
        const results = await Promise.all(
          replicas.map((s) => s.index!.swap('c', 'id', undefined, entry)),
        );
        expect(results.filter(({ swapped }) => swapped)).toHaveLength(1);
        await Promise.all(replicas.map((store) => store.close!()));
      }
      expect(await database.query('SELECT id FROM lazy_index')).toHaveLength(1);
    });

    it('keeps its index in the documented table, and leaves no row of an absent entry', async () => {
      const sql = documentedTable(database.indexMarker);
      await database.query(sql.replaceAll('scheduling_store', 'migrated'));
      const index = open('migrated').index!;

      await index.swap('c', 'kept', undefined, entry);
      await index.swap('c', 'deleted', undefined, entry);
      await index.swap('c', 'deleted', entry.value, undefined);
      await index.swap('c', 'never there', entry.value, entry);

      const scan = await index.scan('c', { partitions: ALL_PARTITIONS, through: 1, limit: 5 });
      expect(scan.entries).toEqual([{ id: 'kept', ...entry }]);
      expect(await database.query('SELECT id FROM migrated_index')).toHaveLength(1);
    });

    it('lets replicas create, replace and delete the same entries in opposite orders', async () => {
      const replicas = Array.from({ length: 4 }, () => open('rivals').index!);
      const steps = [undefined, entry, { value: 'second', score: 2 }, undefined];

      for (let round = 0; round < 5; round++) {
        const ids = Array.from({ length: 150 }, (_, n) => `${round}:${n}`);
        for (const step of [1, 2, 3]) {
          const swaps = replicas.flatMap((index, n) =>
            (n % 2 ? ids : ids.toReversed()).map((id) =>
              index.swap('c', id, steps[step - 1]?.value, steps[step]),
            ),
          );
          expect((await Promise.all(swaps)).filter(({ swapped }) => swapped)).toHaveLength(150);
        }
      }

      expect(await database.query('SELECT id FROM rivals_index')).toEqual([]);
    });

    it('sweeps expired rows and no others', async () => {
      const earlier = open('swept');
      await earlier.write('live', 'kept', MINUTE);
      await Promise.all(Array.from({ length: 2100 }, (_, n) => earlier.write(`${n}`, 'old', 1)));
      await eventually(async () => expect(await valueOf(earlier, '2099')).toBeUndefined());
      await earlier.close!();

      await open('swept').write('new', 'kept', MINUTE);

      await eventually(async () =>
        expect(await database.query('SELECT id FROM swept')).toHaveLength(2),
      );
      expect(await valueOf(earlier, 'live')).toBe('kept');
    });
  });
}

/** The statement that docs/stores.md gives to those who migrate by hand. */
export function documentedTable(marker: string) {
  const page = readFileSync(new URL('../../docs/stores.md', import.meta.url), 'utf8');
  return page.match(/(?<=```sql\n)[^`]+/g)!.find((sql) => sql.includes(marker))!;
}
