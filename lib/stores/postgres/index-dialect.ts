import { ALL_PARTITIONS, partitionOf } from '../partitions.js';
import { toSnapshot } from '../sql/dialect.js';
import {
  type ChangeKind,
  type EntryChange,
  type EntryRow,
  type IndexDialect,
  takeClock,
} from '../sql/index-dialect.js';
import { bytes, CLOCK, CODES, hexBytes, literal, type Rows, SETTINGS } from './sql.js';

// A collection can grow by a million before the statistics know of it. The planner would then read
// and sort all of it, so it is left only the plans that follow an index. These also lock rows in
// the order of the input. A sort that cannot be avoided would look costly enough to compile.
const INDEX_SETTINGS =
  SETTINGS +
  [
    'enable_seqscan',
    'enable_bitmapscan',
    'enable_hashjoin',
    'enable_mergejoin',
    'enable_sort',
    'jit',
  ]
    .map((setting) => `SET LOCAL ${setting} = off;`)
    .join('');
const COLUMNS = `encode(id, 'hex'), score::text, encode(value, 'hex')`;
const HOLDS_EXPECTED = `(held.collection, held.id, held.value) = (input.collection, input.id, input.expected)`;

function inputRow({ collection, id, expected, next }: EntryChange, position: number): string {
  return `(${position}, ${literal(collection)}, ${bytes(id)}, ${partitionOf(id)},
    ${bytes(expected ?? '')}, ${bytes(next?.value ?? '')}, ${Number(next?.score ?? 0)})`;
}

/** Each makes the changes in `input`, and returns the position of those that it made. */
function statements(table: string): Record<ChangeKind, string> {
  return {
    create: `
      created AS (
        INSERT INTO ${table} (collection, id, part, score, value)
        SELECT collection, id, part, score, value FROM input
        ON CONFLICT (collection, id) DO NOTHING RETURNING collection, id
      ),
      made AS (SELECT n FROM input JOIN created USING (id, collection))`,
    replace: `made AS (
      UPDATE ${table} AS held SET value = input.value, score = input.score
      FROM input WHERE ${HOLDS_EXPECTED} RETURNING n
    )`,
    delete: `made AS (DELETE FROM ${table} AS held USING input WHERE ${HOLDS_EXPECTED} RETURNING n)`,
  };
}

export function postgresIndexDialect(table: string): IndexDialect<Rows> {
  const changing = statements(table);
  return {
    table,
    codes: CODES,
    batchSize: 64,

    // The two statements are one transaction. With `part` first, the second index is of no use for
    // finding an id, so the planner cannot mistake it for the primary key's equal.
    createTable: (query) =>
      query(`
        CREATE TABLE ${table} (
          collection text COLLATE "C" NOT NULL,
          id bytea NOT NULL,
          part smallint NOT NULL,
          score bigint NOT NULL,
          value bytea NOT NULL,
          PRIMARY KEY (collection, id)
        );
        CREATE INDEX ON ${table} (part, collection, score)`),

    async select(query, sql) {
      const rows = await query(`${INDEX_SETTINGS} ${sql} UNION ALL SELECT NULL, NULL, ${CLOCK}`);
      return takeClock(rows as unknown as EntryRow[]);
    },

    byIds: (collection, ids) => `
      SELECT ${COLUMNS} FROM unnest(ARRAY[${ids.map(bytes).join()}]) AS wanted, LATERAL (
        SELECT * FROM ${table} WHERE collection = ${literal(collection)} AND id = wanted LIMIT 1
      ) AS found`,

    byScore(collection, { partitions, through, limit }) {
      const lowest = (columns: string, comparison: string, most: number): string => `
        unnest(ARRAY[${partitions.join()}]::smallint[]) AS wanted, LATERAL (
          SELECT ${columns} FROM ${table}
          WHERE part = wanted AND collection = ${literal(collection)} AND score ${comparison} ${through}
          ORDER BY score LIMIT ${most}
        ) AS found`;
      return `
        SELECT ${COLUMNS} FROM (
          SELECT id, score, value FROM ${lowest('id, score, value', '<=', limit)}
          ORDER BY score LIMIT ${limit}
        ) AS due
        UNION ALL SELECT NULL, min(score)::text, NULL FROM ${lowest('score', '>', 1)}`;
    },

    byRange: (collection, start, end, limit) => `
      SELECT ${COLUMNS} FROM (
        SELECT * FROM ${table}
        WHERE collection = ${literal(collection)} AND id >= ${hexBytes(start)} AND id < ${hexBytes(end)}
        ORDER BY id LIMIT ${limit}
      ) AS page`,

    count: (collection, through) => `
      SELECT NULL::text, count(*)::text, NULL::text FROM ${table}
      WHERE part IN (${ALL_PARTITIONS.join()}) AND collection = ${literal(collection)} AND score <= ${through}`,

    async apply(query, kind, changes) {
      const rows = await query(`${INDEX_SETTINGS}
        WITH input (n, collection, id, part, expected, value, score) AS (
          VALUES ${changes.map(inputRow).join()}
        ), ${changing[kind]}
        SELECT n::text, '' FROM made UNION ALL SELECT NULL, ${CLOCK}`);
      const { values, now } = toSnapshot(rows);
      return { made: new Set([...values.keys()].map(Number)), now };
    },
  };
}
