import { ALL_PARTITIONS } from '../../stores/partitions.js';
import type { IndexEntry, ListOptions } from '../../stores/store.js';
import { checkOptions, checkValue } from '../../support/options.js';
import { nextTurn } from '../../support/slices.js';
import { LATE_MS, lateSince } from '../registry/trouble.js';
import type { Handler } from './handler.js';
import { readId } from './spec.js';
import { listedRows, type StoredRow } from './stored-rows.js';
import { NEVER } from './stored-state.js';
import { StoredTask } from './stored-task.js';

/** Which of a handler's schedules are meant. */
export interface StoredCountOptions {
  /**
   * - `failing`: those with a `failingSince`.
   * - `late`: those with a `lateSince`.
   */
  readonly only?: 'failing' | 'late' | undefined;
}

/** Which page of a handler's schedules to list. The `late` ones are one page, the oldest first. */
export interface StoredListOptions extends StoredCountOptions {
  /** Only ids that start with this text. */
  readonly prefix?: string | undefined;
  /** The `next` of the page before. */
  readonly after?: string | undefined;
  /** The default is 100, and the most is 1,000. */
  readonly limit?: number | undefined;
}

/** Rows in the order of their ids. */
export interface StoredPage<Data = unknown> {
  readonly rows: StoredRow<Data>[];
  /** Pass it as `after` to get the following page. The last page has none. */
  readonly next?: string;
}

const MOST_ROWS = 1000;

export async function listSchedules(
  handler: Handler,
  options: StoredListOptions,
): Promise<StoredPage> {
  const { only, prefix, after, limit } = readListOptions(options);
  if (only === 'late') {
    const { oldest } = await findLate(handler, limit);
    return { rows: await listedRows(tasksOf(handler, oldest)) };
  }
  const range = { prefix, after, limit: limit + 1 };
  const entries = await (only ? handler.failing : handler).list(range);
  const page = entries.slice(0, limit);
  const rows = await (only ? failingRows(handler, page) : listedRows(tasksOf(handler, page)));
  return entries.length > limit ? { rows, next: page.at(-1)!.id } : { rows };
}

export async function countSchedules(
  handler: Handler,
  options: StoredCountOptions,
): Promise<number> {
  checkOptions('count()', options, ['only']);
  checkOnly(options);
  if (options.only === 'late') return (await findLate(handler, Infinity)).count;
  return handler.count(NEVER, options.only && handler.failing.collection);
}

export function checkPageSize(what: string, size: number): void {
  const isValid = Number.isInteger(size) && size >= 1 && size <= MOST_ROWS;
  checkValue(isValid, `"${what}"`, `a whole number from 1 to ${MOST_ROWS}`, size);
}

/**
 * The index also has entries due that are not late: paused ones, and timers that wait to be removed.
 * So each is judged by its state. If one scan finds neither all nor `enough`, it walks the whole index.
 */
async function findLate(handler: Handler, enough: number) {
  const { replica, session, switches } = handler.cluster;
  await replica.read([]);
  if (switches.effectOn(handler.declaration.rules).heldBy) return { count: 0, oldest: [] };
  const through = session.now() - LATE_MS;
  const lateIn = (entries: readonly IndexEntry[]): IndexEntry[] =>
    entries.filter((entry) => entry.score <= through && isLate(handler, entry));
  const scan = await handler.scan({ partitions: ALL_PARTITIONS, through, limit: MOST_ROWS });
  let oldest = lateIn(scan.entries);
  if (oldest.length >= enough || (scan.nextScore ?? Infinity) > through) {
    return { count: oldest.length, oldest: oldest.slice(0, enough) };
  }
  let count = 0;
  oldest = [];
  for (let page = await handler.list({ limit: MOST_ROWS }); page.length > 0;) {
    const late = lateIn(page);
    count += late.length;
    oldest = [...oldest, ...late].sort((a, b) => a.score - b.score).slice(0, MOST_ROWS);
    await nextTurn();
    page = await handler.list({ after: page.at(-1)!.id, limit: MOST_ROWS });
  }
  return { count, oldest: oldest.slice(0, enough) };
}

function isLate(handler: Handler, { id, value }: IndexEntry): boolean {
  const task = new StoredTask(handler, id);
  try {
    task.record.stored.observe(value, handler.cluster.session.now());
    return lateSince(task.state, task.conditions()) !== undefined;
  } catch {
    // An entry that cannot be read says so in its own row.
    return false;
  }
}

async function failingRows(handler: Handler, marks: readonly IndexEntry[]): Promise<StoredRow[]> {
  const all = await listedRows(tasksOf(handler, marks));
  const rows = all.filter((row) => row.failingSince ?? row.storeError);
  const ids = new Set(rows.map(({ id }) => id));
  const stale = marks.filter(({ id }) => !ids.has(id));
  await Promise.all(stale.map((mark) => handler.failing.removeIfSettled(mark)));
  return rows;
}

function tasksOf(handler: Handler, entries: readonly IndexEntry[]): StoredTask[] {
  return entries.map(({ id }) => new StoredTask(handler, id));
}

function readListOptions(options: StoredListOptions): StoredCountOptions & ListOptions {
  checkOptions('list()', options, ['only', 'prefix', 'after', 'limit']);
  const { only, prefix, after, limit = 100 } = options;
  checkOnly(options);
  checkPageSize('limit', limit);
  const range = prefix || after;
  const why = 'left out with only: "late", which gives the oldest in one page';
  checkValue(only !== 'late' || !range, prefix ? '"prefix"' : '"after"', why, range);
  return {
    only,
    prefix: prefix ? readId(prefix) : undefined,
    after: after ? readId(after) : undefined,
    limit,
  };
}

function checkOnly({ only }: StoredCountOptions): void {
  checkValue([undefined, 'failing', 'late'].includes(only), '"only"', '"failing" or "late"', only);
}
