import { ALL_PARTITIONS } from '../../stores/partitions.js';
import type { IndexEntry, ListOptions } from '../../stores/store.js';
import { MINUTE } from '../../support/duration.js';
import { checkOptions, checkValue } from '../../support/options.js';
import type { Handler } from './handler.js';
import { readId } from './spec.js';
import { listedRows, type StoredRow } from './stored-rows.js';
import { NEVER } from './stored-state.js';
import { StoredTask } from './stored-task.js';

/** Which of a handler's schedules are meant. */
export interface StoredCountOptions {
  /**
   * - `failing`: an occurrence has failed, been abandoned or been missed, and none has succeeded since.
   * - `late`: due for over a minute, and no replica has taken it up.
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
const LATE_MS = MINUTE;

export async function listSchedules(
  handler: Handler,
  options: StoredListOptions,
): Promise<StoredPage> {
  const { only, prefix, after, limit } = readListOptions(options);
  if (only === 'late') return { rows: await lateRows(handler, limit) };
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
  const { session } = handler.cluster;
  const collection = options.only === 'failing' ? handler.failing.collection : handler.collection;
  const through = options.only === 'late' ? session.now() - LATE_MS : NEVER;
  return handler.count(through, collection);
}

export function checkPageSize(what: string, size: number): void {
  const isValid = Number.isInteger(size) && size >= 1 && size <= MOST_ROWS;
  checkValue(isValid, `"${what}"`, `a whole number from 1 to ${MOST_ROWS}`, size);
}

async function lateRows(handler: Handler, limit: number): Promise<StoredRow[]> {
  const { session } = handler.cluster;
  const options = { partitions: ALL_PARTITIONS, through: session.now() - LATE_MS, limit };
  const { entries } = await handler.scan(options);
  return listedRows(tasksOf(handler, entries));
}

async function failingRows(handler: Handler, marks: readonly IndexEntry[]): Promise<StoredRow[]> {
  const { failing } = handler;
  const tasks = tasksOf(handler, marks);
  const rows = await listedRows(tasks);
  const unreadable = new Set(rows.filter((row) => row.storeError).map(({ id }) => id));
  const isFailing = ({ id, state }: StoredTask): boolean =>
    unreadable.has(id) || failing.markOf(state) !== undefined;
  const ids = new Set(tasks.filter(isFailing).map(({ id }) => id));
  await Promise.all(
    marks.filter(({ id }) => !ids.has(id)).map((mark) => failing.removeIfSettled(mark)),
  );
  return rows.filter(({ id }) => ids.has(id));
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
