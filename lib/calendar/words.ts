// What the descriptions of all kinds of schedule are made of.

export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
export const MONTHS =
  'January February March April May June July August September October November December'.split(
    ' ',
  );
const FIRST_FIVE = ['first', 'second', 'third', 'fourth', 'fifth'];

export function sentence(clauses: readonly string[]): string {
  const words = clauses.join(', ');
  return words[0]!.toUpperCase() + words.slice(1);
}

export function every(step: number, unit: string): string {
  return step === 1 ? `every ${unit}` : `every ${step} ${unit}s`;
}

/** Such as `22nd`. */
export function ordinal(number: number): string {
  const isTeen = Math.floor(number / 10) % 10 === 1;
  return `${number}${(!isTeen && ['st', 'nd', 'rd'][(number % 10) - 1]) || 'th'}`;
}

/** `third`, `20th` or, counting back from -1, `last` and `second to last`. */
export function position(number: number): string {
  if (number < 0) return number === -1 ? 'last' : `${position(-number)} to last`;
  return FIRST_FIVE[number - 1] ?? ordinal(number);
}

/** Names rising numbers, with `through` for three or more in a row. */
export function list(values: readonly number[], name: (value: number) => string): string {
  const items: string[] = [];
  for (const run of runsOf(values)) {
    if (run.length > 2) items.push(`${name(run[0]!)} through ${name(run.at(-1)!)}`);
    else for (const value of run) items.push(name(value));
  }
  return joinWithAnd(items);
}

/** The week begins on Monday here, although Sunday is 0. */
export function listWeekdays(weekdays: readonly number[]): string {
  return list(weekdays.map((day) => day || 7).sort(), (day) => WEEKDAYS[day % 7]!);
}

export function listMonths(months: readonly number[]): string {
  return list(months, (month) => MONTHS[month - 1]!);
}

export function joinWithAnd(items: readonly string[]): string {
  let words = items[0] ?? '';
  for (let at = 1; at < items.length; at++) {
    words += (at === items.length - 1 ? ' and ' : ', ') + items[at]!;
  }
  return words;
}

/** Groups consecutive numbers. */
export function runsOf(values: readonly number[]): number[][] {
  const runs: number[][] = [];
  for (const value of values) {
    if (runs.at(-1)?.at(-1) === value - 1) runs.at(-1)!.push(value);
    else runs.push([value]);
  }
  return runs;
}
