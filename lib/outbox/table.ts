import type { Database } from '../stores/sql/database.js';
import { fromHex } from '../stores/sql/dialect.js';
import { tableBeside } from '../stores/sql/index-dialect.js';
import { runOnTable, type Table } from '../stores/sql/statement.js';
import { SchedulingError } from '../support/errors.js';
import { checkValue } from '../support/options.js';
import { messageOf } from '../support/text.js';
import { type Dialect, dialectOf } from './dialects.js';
import { type OutboxTransaction, runnerOf } from './transaction.js';

/** A committed dispatch. */
export interface Row {
  /** Higher for a dispatch that was made later. */
  readonly id: number;
  /** When it was made, on this process's clock. */
  readonly calledAt: number;
  readonly payload: string;
}

export interface SetAsideRow extends Row {
  readonly target: string;
  readonly error: string;
}

/** What the outbox holds for one queue, or for the stored schedules. */
export interface OutboxBacklog {
  /** A queue's name after its prefix, such as `bull:invoices`, or `stored schedules`. */
  readonly target: string;
  readonly waiting: number;
  readonly longestWaitMs: number;
  /** How many were refused for good, and wait for somebody to retry or discard them. */
  readonly setAside: number;
}

/** MariaDB makes a join of a list of 1,000 ids, which would lock other rows too. */
export const BATCH_ROWS = 500;
const BATCH_BYTES = 4_000_000;
/** Far below any server's packet limit. One longer row travels alone. */
const INSERT_LENGTH = 1_000_000;
const LONGEST_NAME_BYTES = 250;

/** The rows of one namespace. Every method but `insert` uses the outbox's own connection. */
export class OutboxTable {
  private readonly dialect: Dialect;
  private readonly table: Table<unknown>;
  private readonly name: string;
  private fullName: Promise<string> | undefined;
  /** Whether the app is known to have an outbox. */
  isInUse = false;

  constructor(
    private readonly database: Database,
    private readonly namespace: string,
  ) {
    this.dialect = dialectOf(database.name);
    this.name = tableBeside(database.table, '_outbox');
    const createTable: Table<unknown>['createTable'] = (query) =>
      query(this.dialect.create(this.name));
    this.table = { table: this.name, codes: database.codes, createTable, page: 'outbox' };
  }

  /** Whether the table is there. It creates nothing. */
  async exists(): Promise<boolean> {
    const found = await this.run(this.dialect.locate(this.name));
    return (this.isInUse ||= found.length > 0);
  }

  /**
   * Creates the table if need be, which a failed insert could not do without ending the app's
   * transaction. Resolves to its full name, by which no search path leads to another table.
   */
  open(): Promise<string> {
    this.isInUse = true;
    return (this.fullName ??= this.createAndLocate().catch((error: unknown) => {
      this.fullName = undefined;
      throw error;
    }));
  }

  /** An error of the database is passed on as it is, since the app may retry on its code. */
  async insert(tx: OutboxTransaction, target: string, payloads: readonly string[]): Promise<void> {
    for (const name of [this.namespace, target]) {
      const fits = Buffer.byteLength(name) <= LONGEST_NAME_BYTES;
      checkValue(fits, 'A name in the outbox', `at most ${LONGEST_NAME_BYTES} bytes long`, name);
    }
    const { bytes, now } = this.dialect;
    const table = await this.open();
    const run = await runnerOf(tx, table);
    const start = `(${bytes(this.namespace)}, ${bytes(target)}, ${now}, `;
    for (const values of joined(payloads.map((payload) => `${start}${bytes(payload)})`))) {
      try {
        await run(`INSERT INTO ${table} (namespace, target, created_at, payload) VALUES ${values}`);
      } catch (error) {
        throw /cross-database/.test(messageOf(error)) ? inOtherDatabase(table, error) : error;
      }
    }
  }

  /**
   * The first rows that wait, apart from those in `except`. Ids do not become visible in order, so
   * it always starts from the lowest.
   */
  async read(target: string, except: readonly Row[] = []): Promise<Row[]> {
    const others = except.length > 0 ? `AND id NOT IN (${except.map(({ id }) => id)})` : '';
    const rows = await this.run(`${this.dialect.settings}
      SELECT ${this.rowColumns()} FROM (
        SELECT id, created_at, payload,
          SUM(LENGTH(payload)) OVER (ORDER BY id) - LENGTH(payload) AS bytes_before
        FROM (${this.firstRows('id, created_at, payload', target, BATCH_ROWS, others)}) AS oldest
      ) AS sized WHERE bytes_before < ${BATCH_BYTES}`);
    return rows.map(rowOf).sort((a, b) => a.id - b.id);
  }

  /** The id of the first row that waits, for each of `targets` that has one. */
  async firstIds(targets: readonly string[]): Promise<Map<string, number>> {
    if (targets.length === 0) return new Map();
    const selects = targets.map((target) => `(${this.firstRows(this.idColumns('id'), target, 1)})`);
    return idsByTarget(await this.run(this.dialect.settings + selects.join(' UNION ALL ')));
  }

  /** The id of the last row that waits, for each target that has one. */
  async lastIds(): Promise<Map<string, number>> {
    return idsByTarget(
      await this.run(`
        SELECT ${this.idColumns('MAX(id)')} FROM ${this.name}
        WHERE ${this.where(false)} GROUP BY target`),
    );
  }

  async delete(target: string, rows: readonly Row[]): Promise<void> {
    const { settings, deleteFrom } = this.dialect;
    await this.run(`${settings} ${deleteFrom(this.name)} ${this.whereIds(false, target, rows)}`);
  }

  async setAside(target: string, row: Row, error: string): Promise<void> {
    const { byId, bytes } = this.dialect;
    await this.run(`
      UPDATE ${byId(this.name)} SET set_aside = TRUE, error = ${bytes(error)}
      ${this.whereIds(false, target, [row])}`);
  }

  /** A page of the rows that are set aside, oldest first: of all that follow `after`, or of `ids`. */
  async readSetAside(page: { after?: number; ids?: readonly number[] }): Promise<SetAsideRow[]> {
    const { after = 0, ids = [] } = page;
    const { hex } = this.dialect;
    const rows = await this.run(`
      SELECT ${this.rowColumns()}, ${hex('target')}, ${hex('error')} FROM ${this.name}
      WHERE ${this.where(true)} AND id > ${after} ${ids.length > 0 ? `AND id IN (${ids})` : ''}
      ORDER BY id LIMIT 100`);
    return rows.map((row) => ({
      ...rowOf(row),
      target: fromHex(row[3]!),
      error: fromHex(row[4]!),
    }));
  }

  async retry(row: SetAsideRow): Promise<void> {
    await this.run(`
      UPDATE ${this.dialect.byId(this.name)} SET set_aside = FALSE, error = NULL
      ${this.whereIds(true, row.target, [row])}`);
  }

  async discard(row: SetAsideRow): Promise<void> {
    await this.run(
      `${this.dialect.deleteFrom(this.name)} ${this.whereIds(true, row.target, [row])}`,
    );
  }

  /** Each target that has rows. If the app has no outbox, it is not asked and has no backlog. */
  async backlog(): Promise<OutboxBacklog[] | undefined> {
    if (!this.isInUse) return undefined;
    const { hex, age, bytes } = this.dialect;
    const oldest = 'MIN(CASE WHEN NOT set_aside THEN created_at END)';
    const rows = await this.run(`
      SELECT ${hex('target')}, CONCAT(COUNT(CASE WHEN NOT set_aside THEN 1 END)),
        CONCAT(COALESCE(${age(oldest)}, 0)), CONCAT(COUNT(CASE WHEN set_aside THEN 1 END))
      FROM ${this.name} WHERE namespace = ${bytes(this.namespace)} GROUP BY target ORDER BY target`);
    return rows.map(([target, waiting, waitMs, setAside]) => ({
      target: fromHex(target!),
      waiting: Number(waiting),
      longestWaitMs: Math.max(Math.round(Number(waitMs)), 0),
      setAside: Number(setAside),
    }));
  }

  private async createAndLocate(): Promise<string> {
    await this.run(`SELECT id FROM ${this.name} LIMIT 0`);
    return (await this.run(this.dialect.locate(this.name)))[0]![0]!;
  }

  // `CONCAT` makes text of a number in both databases, whatever type parsers the app has set.
  private rowColumns(): string {
    return `CONCAT(id), CONCAT(${this.dialect.age('created_at')}), ${this.dialect.hex('payload')}`;
  }

  private idColumns(id: string): string {
    return `${this.dialect.hex('target')}, CONCAT(${id})`;
  }

  private firstRows(columns: string, target: string, limit: number, condition = ''): string {
    return `
      SELECT ${columns} FROM ${this.dialect.inOrder(this.name)}
      WHERE ${this.where(false, target)} ${condition} ORDER BY id LIMIT ${limit}`;
  }

  // Without the range, Postgres tests the list on the whole backlog until it has statistics.
  private whereIds(isSetAside: boolean, target: string, rows: readonly Row[]): string {
    const ids = rows.map(({ id }) => id);
    const range = `id BETWEEN ${Math.min(...ids)} AND ${Math.max(...ids)}`;
    return `WHERE ${this.where(isSetAside, target)} AND ${range} AND id IN (${ids})`;
  }

  private where(isSetAside: boolean, target?: string): string {
    const { bytes } = this.dialect;
    const ofTarget = target === undefined ? '' : `AND target = ${bytes(target)}`;
    return `namespace = ${bytes(this.namespace)} ${ofTarget} AND set_aside = ${isSetAside}`;
  }

  private async run(sql: string): Promise<string[][]> {
    try {
      const rows = await this.database.use((query) =>
        runOnTable(this.table, query, () => query(sql)),
      );
      return Array.isArray(rows) ? rows.map((row: unknown[]) => row.map(String)) : [];
    } catch (cause) {
      const message = `The outbox's database is unavailable (${messageOf(cause)}).`;
      throw new SchedulingError('STORE_UNAVAILABLE', message, { cause });
    }
  }
}

function rowOf([id, ageMs, payload]: string[]): Row {
  return { id: Number(id), calledAt: Date.now() - Number(ageMs), payload: fromHex(payload!) };
}

function idsByTarget(rows: string[][]): Map<string, number> {
  return new Map(rows.map(([target, id]) => [fromHex(target!), Number(id)]));
}

/** Joins the rows of an insert into as few lists as will fit in a statement. */
function joined(rows: readonly string[]): string[] {
  const lists: string[] = [];
  for (const row of rows) {
    const fits = lists.length > 0 && lists.at(-1)!.length + row.length < INSERT_LENGTH;
    lists.push(fits ? `${lists.pop()},${row}` : row);
  }
  return lists;
}

function inOtherDatabase(table: string, cause: unknown): SchedulingError {
  return new SchedulingError(
    'INVALID_DISPATCH',
    `The transaction is in another database than the outbox's table ${table}, so no relay would ` +
      `find the dispatch. Point the "outbox" option of SchedulingModule at the app's own database.`,
    { cause },
  );
}
