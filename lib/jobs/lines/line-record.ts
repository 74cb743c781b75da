import type { Versioned } from '../../coordination/record-format.js';
import {
  countOf,
  type Entry,
  isOfBatch,
  parseMemberId,
  type Range,
  type Ticket,
} from './tickets.js';

/**
 * A line of any length in a record of bounded size: its `front`, then pages under keys of their
 * own, then its `back`. Each entry that joins gets the next position, and a page is named by its
 * first. So whoever writes a page writes the same entries, and no page ever changes.
 */
export interface LineRecord extends Versioned<1> {
  /** Tells its pages from those of an earlier line under the same key. */
  readonly id: string;
  readonly front: readonly Entry[];
  /** The position of the first entry in a page. There is no page if that is `backFrom`. */
  readonly pagesFrom: number;
  readonly backFrom: number;
  readonly back: readonly Entry[];
  /** How many jobs are in it. */
  readonly length: number;
  /** Names the last time that a job left, which hands the watch of the line to that process. */
  readonly lastMove: string;
}

export const PAGE_SIZE = 32;

/** `id` must be new. */
export function emptyLine(id: string): LineRecord {
  return { v: 1, id, front: [], pagesFrom: 0, backFrom: 0, back: [], length: 0, lastMove: id };
}

function hasPages({ pagesFrom, backFrom }: LineRecord): boolean {
  return pagesFrom < backFrom;
}

export function isEmpty(line: LineRecord | undefined): line is undefined {
  return !line || (line.front.length === 0 && line.back.length === 0 && !hasPages(line));
}

/** Whether the record itself has the entry. One in a page may join again, which does no harm. */
export function shows({ front, back }: LineRecord, entry: Entry): boolean {
  const matches = (other: Entry): boolean =>
    typeof entry === 'string' ? covers(other, entry) : other[0] === entry[0];
  return front.some(matches) || back.some(matches);
}

export function joined(line: LineRecord, entries: readonly Entry[]): LineRecord {
  let next = line;
  for (const entry of entries) {
    if (shows(next, entry)) continue;
    next = { ...next, back: [...next.back, entry], length: next.length + countOf([entry]) };
  }
  return next === line ? line : closedUp(next);
}

export function left(line: LineRecord, tickets: readonly Ticket[], move: string): LineRecord {
  let { front } = line;
  for (const ticket of tickets) front = without(front, ticket);
  if (front === line.front) return line;
  const length = line.length - countOf(line.front) + countOf(front);
  return closedUp({ ...line, front, length, lastMove: move });
}

/** The full pages at the start of the back. The latest entries stay, so that `shows` finds them. */
export function pagesToWrite({ back }: LineRecord): (readonly Entry[])[] {
  const count = Math.max(Math.floor((back.length - PAGE_SIZE / 2) / PAGE_SIZE), 0);
  return Array.from({ length: count }, (_, page) =>
    back.slice(page * PAGE_SIZE).slice(0, PAGE_SIZE),
  );
}

export function withPagesWritten(line: LineRecord, count: number): LineRecord {
  const moved = count * PAGE_SIZE;
  return { ...line, backFrom: line.backFrom + moved, back: line.back.slice(moved) };
}

export function needsPage(line: LineRecord): boolean {
  return hasPages(line) && line.front.length <= PAGE_SIZE / 2;
}

/** A page that the store has lost is `undefined`. Its jobs are found again in the queue. */
export function withPageRead(line: LineRecord, page: readonly Entry[] | undefined): LineRecord {
  const front = [...line.front, ...(page ?? [])];
  const length = page ? line.length : line.length - PAGE_SIZE;
  return closedUp({ ...line, front, length, pagesFrom: line.pagesFrom + PAGE_SIZE });
}

function closedUp(line: LineRecord): LineRecord {
  const moved = hasPages(line) ? 0 : Math.min(PAGE_SIZE - line.front.length, line.back.length);
  if (moved <= 0) return line;
  const backFrom = line.backFrom + moved;
  const front = [...line.front, ...line.back.slice(0, moved)];
  return { ...line, front, pagesFrom: backFrom, backFrom, back: line.back.slice(moved) };
}

function without(entries: readonly Entry[], ticket: Ticket): readonly Entry[] {
  const index = entries.findIndex((entry) => covers(entry, ticket));
  const entry = entries[index];
  if (entry === undefined) return entries;
  if (typeof entry === 'string') return entries.toSpliced(index, 1);
  const [batch, from, to] = entry;
  const { place } = parseMemberId(ticket.slice(1))!;
  const parts: Range[] = [
    [batch, from, place],
    [batch, place + 1, to],
  ];
  return entries.toSpliced(index, 1, ...parts.filter((part) => part[1] < part[2]));
}

function covers(entry: Entry, ticket: Ticket): boolean {
  if (typeof entry === 'string') return entry === ticket;
  const member = isOfBatch(ticket) ? parseMemberId(ticket.slice(1)) : undefined;
  return member?.batch === entry[0] && member.place >= entry[1] && member.place < entry[2];
}
