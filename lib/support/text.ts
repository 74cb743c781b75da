import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';

const LONGEST_QUOTE = 200;

/** A user's value as it should appear in a message: quoted, on one line, and short. */
export function show(value: unknown): string {
  return shorten(inspect(value, { depth: 1, breakLength: Infinity, maxStringLength: 120 }));
}

/** Cuts text that is too long to quote in a message, and marks the cut. */
export function shorten(text: string): string {
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
}

/** The message of anything that can be thrown. */
export function messageOf(error: unknown): string {
  if (typeof error === 'string') return error;
  // Errors from another realm, as under Jest, fail `instanceof Error`.
  const message = (error as { message?: unknown } | null | undefined)?.message;
  return typeof message === 'string' && message !== '' ? message : show(error).split('\n', 1)[0]!;
}

/** ` Did you mean "x"?` when one of `known` is near `typed`, and otherwise nothing. */
export function didYouMean(typed: string, known: readonly string[]): string {
  if (known.length === 0 || typed.length > 200) return '';
  const nearest = closest(typed, known);
  const isNear = distance(typed.toLowerCase(), nearest.toLowerCase()) <= 1 + typed.length / 3;
  return isNear ? ` Did you mean "${nearest}"?` : '';
}

/** Such as `1 task` or `3 tasks`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Undoes what typing and pasting do: wide characters, long dashes and stray spaces. */
export function tidyText(text: string): string {
  if (/^[!-~]+(?: [!-~]+)?$/.test(text)) return text;
  return text
    .normalize('NFKC')
    .replace(/\p{Dash}/gu, '-')
    .replace(/\s+/g, ' ')
    .trim();
}
