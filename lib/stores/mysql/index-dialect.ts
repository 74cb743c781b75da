import { ignore } from '../../support/contain.js';
import { ALL_PARTITIONS, partitionOf } from '../partitions.js';
import { entryKey } from '../shared/index-order.js';
import {
  type EntryChange,
  type EntryRow,
  type IndexDialect,
  takeClock,
} from '../sql/index-dialect.js';
import { type Query, runOnTable } from '../sql/statement.js';
import {
  BATCH_SIZE,
  bytes,
  CLOCK,
  CODES,
  isReported,
  readReport,
  report,
  type Result,
  type Rows,
  startingReport,
} from './sql.js';

const COLUMNS = 'HEX(id), score, HEX(value)';

// Only an INSERT is sure to evaluate something first, which the report needs. So every change is an
// upsert, and a row with no score stands for an absent entry: a delete leaves one, and so does a
// swap that expects a value and finds no row. It reports each change that found its entry, holding
// the expected value if there is one.
function upsert(table: string, changes: readonly EntryChange[]): string {
  const rows = changes.map(({ collection, id, expected, next }, index) => {
    const created = expected === undefined ? next : undefined;
    return `(${index === 0 ? startingReport(bytes(collection)) : bytes(collection)}, ${bytes(id)},
      ${partitionOf(id)}, ${scoreOf(created)}, ${bytes(created?.value ?? '')})`;
  });
  const values = changes.map((change, index) => {
    const matches = change.expected === undefined ? '' : `AND value = ${bytes(change.expected)}`;
    const found = `IF(score IS NOT NULL ${matches}, ${report(index)}, 0)`;
    return branch(change, found, bytes(change.next?.value ?? ''), 'value');
  });
  const scores = changes.map((change, index) =>
    branch(change, isReported(index), scoreOf(change.next), 'score'),
  );
  return `
    INSERT INTO ${table} (collection, id, part, score, value) VALUES ${rows.join()}
    ON DUPLICATE KEY UPDATE
      value = CASE CONCAT(collection, x'20', id) ${values.join(' ')} END,
      score = CASE CONCAT(collection, x'20', id) ${scores.join(' ')} END`;
}

function branch(change: EntryChange, found: string, next: string, column: string): string {
  const applies = `${found} ${change.expected === undefined ? '=' : '>'} 0`;
  const key = bytes(entryKey(change.collection, change.id));
  return `WHEN ${key} THEN IF(${applies}, ${next}, ${column})`;
}

function scoreOf(next: EntryChange['next']): string {
  return next === undefined ? 'NULL' : String(Number(next.score));
}

export function mysqlIndexDialect(table: string): IndexDialect<Result> {
  /** Removes the rows with no score that `changes` may have left. One that stays is still absent. */
  async function tidy(query: Query<Result>, changes: readonly EntryChange[]): Promise<void> {
    if (changes.length === 0) return;
    const rows = changes.map(
      ({ collection, id }) => `(collection = ${bytes(collection)} AND id = ${bytes(id)})`,
    );
    const sql = `
      DELETE ${table} FROM ${table} FORCE INDEX (PRIMARY)
      WHERE (${rows.join(' OR ')}) AND score IS NULL`;
    await runOnTable(dialect, query, () => query(sql)).catch(ignore);
  }

  const dialect: IndexDialect<Result> = {
    table,
    codes: CODES,
    batchSize: BATCH_SIZE,

    createTable: (query) =>
      query(`
        CREATE TABLE IF NOT EXISTS ${table} (
          collection VARBINARY(250) NOT NULL,
          id VARBINARY(600) NOT NULL,
          part TINYINT NOT NULL,
          score BIGINT,
          value MEDIUMBLOB NOT NULL,
          PRIMARY KEY (collection, id),
          KEY by_score (part, collection, score)
        ) ENGINE = InnoDB`),

    async select(query, sql) {
      const rows = (await query(`${sql} UNION ALL SELECT NULL, NULL, ${CLOCK}`)) as Rows;
      const texts = rows.map((row) => row.map((column) => column && column.toString()));
      return takeClock(texts as unknown as EntryRow[]);
    },

    byIds: (collection, ids) => `
      SELECT ${COLUMNS} FROM ${table} FORCE INDEX (PRIMARY)
      WHERE collection = ${bytes(collection)} AND id IN (${ids.map(bytes).join()}) AND score IS NOT NULL`,

    byScore(collection, { partitions, through, limit }) {
      const inCollection = `collection = ${bytes(collection)}`;
      const lowest = (comparison: string, most: number): string =>
        partitions
          .map(
            (partition) => `(SELECT id, score FROM ${table} FORCE INDEX (by_score)
              WHERE part = ${partition} AND ${inCollection} AND score ${comparison} ${through}
              ORDER BY score LIMIT ${most})`,
          )
          .join(' UNION ALL ');
      return `
        SELECT HEX(due.id), due.score, HEX(value)
        FROM (SELECT * FROM (${lowest('<=', limit)}) AS found ORDER BY score LIMIT ${limit}) AS due
        STRAIGHT_JOIN ${table} AS held FORCE INDEX (PRIMARY) ON ${inCollection} AND held.id = due.id
        UNION ALL SELECT NULL, MIN(score), NULL FROM (${lowest('>', 1)}) AS later`;
    },

    byRange: (collection, start, end, limit) => `(
      SELECT ${COLUMNS} FROM ${table} FORCE INDEX (PRIMARY)
      WHERE collection = ${bytes(collection)} AND id >= x'${start}' AND id < x'${end}' AND score IS NOT NULL
      ORDER BY id LIMIT ${limit})`,

    count: (collection, through) => `
      SELECT NULL, COUNT(*), NULL FROM ${table} FORCE INDEX (by_score)
      WHERE part IN (${ALL_PARTITIONS.join()}) AND collection = ${bytes(collection)} AND score <= ${through}`,

    async apply(query, kind, changes) {
      const wasFound = readReport(await query(upsert(table, changes)));
      const made = new Set([...changes.keys()].filter((n) => wasFound(n) === (kind !== 'create')));
      if (kind === 'delete') await tidy(query, changes);
      if (kind === 'replace') {
        await tidy(
          query,
          changes.filter((_, n) => !made.has(n)),
        );
      }
      return { made };
    },
  };
  return dialect;
}
