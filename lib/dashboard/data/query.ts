import type { Paging } from '../api-types.js';
import { choose, Refusal } from '../http/reply.js';

export const PAGE_SIZE = 25;
const LONGEST_TEXT = 200;

/** Something that the reader has typed. */
export function readText(query: URLSearchParams, parameter: string): string {
  const text = query.get(parameter) ?? '';
  if (text.length <= LONGEST_TEXT) return text;
  throw new Refusal(400, `"${parameter}" can have up to ${LONGEST_TEXT} characters.`);
}

/** The one of `filters` that the query asks for, if it asks for any. */
export function readFilter<T extends string>(
  filters: readonly T[],
  query: URLSearchParams,
): T | undefined {
  const table = Object.fromEntries(filters.map((name) => [name, name]));
  return query.get('filter') ? choose(table, query, 'filter') : undefined;
}

/** The page that is asked for or else the nearest that exists, since a list can shrink. */
export function pageOf<T>(all: readonly T[], query: URLSearchParams): Paging & { items: T[] } {
  const asked = Math.trunc(Number(query.get('page'))) || 1;
  const page = Math.max(Math.min(asked, Math.ceil(all.length / PAGE_SIZE)), 1);
  const items = all.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  return { items, page, pageSize: PAGE_SIZE, matches: all.length };
}
