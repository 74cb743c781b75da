import type { ListOptions } from '../store.js';

const FIRST_SURROGATE = 0xd800;
const LAST_SURROGATE = 0xdfff;

/** Compares as the UTF-8 bytes would. `<` does not: it puts an emoji before U+FFFF. */
export function compareIds(a: string, b: string): number {
  const length = Math.min(a.length, b.length);
  for (let at = 0; at < length; at++) {
    if (a.charCodeAt(at) !== b.charCodeAt(at)) return rank(a, at) - rank(b, at);
  }
  return a.length - b.length;
}

function rank(text: string, at: number): number {
  const unit = text.charCodeAt(at);
  return unit >= FIRST_SURROGATE && unit <= LAST_SURROGATE ? unit + 0x10000 : unit;
}

/** The lowest text that a page can start with. The first text after any other is that plus NUL. */
export function startOfPage({ prefix = '', after }: Omit<ListOptions, 'limit'>): string {
  return after !== undefined && compareIds(after, prefix) >= 0 ? `${after}\0` : prefix;
}

/** `through` as an integer that every backend can read, and that admits the same scores. */
export function highestScore(through = Infinity): number {
  return Math.max(-(2 ** 53), Math.min(Math.floor(through), Number.MAX_SAFE_INTEGER));
}

/** The lowest of `scores`, if there is any. */
export function lowestScore(scores: readonly (number | undefined)[]): number | undefined {
  const lowest = Math.min(...scores.map((score) => score ?? Infinity));
  return lowest === Infinity ? undefined : lowest;
}

/** One text for an entry. No key or collection has a space, so it names nothing else. */
export function entryKey(collection: string, id: string): string {
  return `${collection} ${id}`;
}
