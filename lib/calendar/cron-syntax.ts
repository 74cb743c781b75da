import { Cron } from 'croner';
import { show, tidyText } from '../support/text.js';
import { invalidSchedule } from './invalid-schedule.js';

/** The fields of a six-field expression, in order. */
export const FIELDS = {
  second: { label: 'second', first: 0, last: 59, values: '0-59' },
  minute: { label: 'minute', first: 0, last: 59, values: '0-59' },
  hour: { label: 'hour', first: 0, last: 23, values: '0-23' },
  day: { label: 'day of the month', first: 1, last: 31, values: '1-31, L, LW or 15W' },
  month: { label: 'month', first: 1, last: 12, values: '1-12 or JAN-DEC' },
  dayOfWeek: { label: 'day of the week', first: 0, last: 7, values: '0-7, SUN-SAT, 5L or 5#3' },
} as const;
export type CronField = keyof typeof FIELDS;
export const FIELD_NAMES = Object.keys(FIELDS) as CronField[];

/** The text of each field. Only a six-field expression has a `second`. */
export type CronFields = Record<Exclude<CronField, 'second'>, string> & { second?: string };

export const DAY_NAMES = 'SUN MON TUE WED THU FRI SAT'.split(' ');
const MONTH_NAMES = 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC'.split(' ');
const NAMES = new RegExp([...DAY_NAMES, ...MONTH_NAMES].join('|'), 'g');

const MACROS = new Map([
  ['@YEARLY', '0 0 1 1 *'],
  ['@ANNUALLY', '0 0 1 1 *'],
  ['@MONTHLY', '0 0 1 * *'],
  ['@WEEKLY', '0 0 * * 0'],
  ['@WEEKDAYS', '0 0 * * 1-5'],
  ['@WEEKENDS', '0 0 * * 0,6'],
  ['@DAILY', '0 0 * * *'],
  ['@MIDNIGHT', '0 0 * * *'],
  ['@HOURLY', '0 * * * *'],
  ['@MINUTELY', '* * * * *'],
  ['@SECONDLY', '* * * * * *'],
]);

const LONG_NAMES = new RegExp(
  'SUNDAY|MONDAY|TUESDAY|TUES|WEDNESDAY|THURSDAY|THURS?|FRIDAY|SATURDAY|JANUARY|FEBRUARY|' +
    'MARCH|APRIL|JUNE|JULY|AUGUST|SEPTEMBER|SEPT|OCTOBER|NOVEMBER|DECEMBER',
  'g',
);
const STEP_WITHOUT_END = /(?<=^|,)(\w+)\//g;
/** Days of the week that only croner reads: `+1`, `5#L` and `1-5#2`. */
const CRONER_DIALECT = /\+|#L|[-/]\w+[#L]/;
const MAX_LENGTH = 1000;

/** The fields of an expression or macro as text, however many there are. */
export function partsOf(expression: unknown): string[] {
  const text = tidy(expression);
  return (MACROS.get(text) ?? text).split(' ');
}

/** Splits an expression or macro into fields. What they hold is checked by `checkCron`. */
export function splitCron(expression: unknown): CronFields {
  const parts = partsOf(expression);
  if (parts.length !== 5 && parts.length !== 6) {
    throw invalidSchedule(
      `${show(expression)} is not a cron expression. Write five fields as in ` +
        `'30 2 * * *', six with the second first, or a macro such as '@daily'.`,
    );
  }
  const [minute, hour, day, month, dayOfWeek] = parts.slice(-5);
  return { second: parts.at(-6), minute, hour, day, month, dayOfWeek } as CronFields;
}

export function joinCron({ second, minute, hour, day, month, dayOfWeek }: CronFields): string {
  const parts = [minute, hour, day, month, dayOfWeek];
  return (second === undefined ? parts : [second, ...parts]).join(' ');
}

/** Throws if a field is malformed. */
export function checkCron(fields: CronFields): void {
  if (isValid(fields)) return;
  const field = FIELD_NAMES.find((name) => !isValid({ [name]: fields[name] }))!;
  throw invalidField(`The cron expression ${show(joinCron(fields))} has`, field, fields[field]);
}

/** The text of one field, from a method's argument: a number, cron syntax or a list of either. */
export function readField(method: string, field: CronField, value: unknown): string {
  const items = [value].flat(2);
  const isPlain = items.every((item) => typeof item === 'number' || typeof item === 'string');
  const text = isPlain ? tidy(items.join(',')) : '';
  if (!/^\S+$/.test(text) || !isValid({ [field]: text })) {
    throw invalidField(`${method}() got`, field, items.length === 1 ? items[0] : items);
  }
  return text;
}

/** Six fields in the plainest syntax: `5/15`, which @nestjs/schedule allows, becomes `5-59/15`. */
export function toStandardCron(fields: Partial<CronFields>): string {
  return FIELD_NAMES.map((name) => {
    const text = fields[name] ?? (name === 'second' ? '0' : '*');
    return text.replaceAll('?', '*').replace(STEP_WITHOUT_END, `$1-${FIELDS[name].last}/`);
  }).join(' ');
}

/** Puts numbers in place of the names of days and months. Sunday is 7 at the end of a range. */
export function withoutNames(text: string): string {
  return text
    .replace(/(?<!SUN)-SUN/g, '-7')
    .replace(NAMES, (name) => String(MONTH_NAMES.indexOf(name) + 1 || DAY_NAMES.indexOf(name)));
}

/** The numbers that a valid field allows, in order. Items with `L`, `W` or `#` are left out. */
export function valuesOf(field: CronField, text: string): number[] {
  const { first, last } = FIELDS[field];
  const values = new Set<number>();
  for (const item of withoutNames(text).replace(/[*?]/g, `${first}-${last}`).split(',')) {
    const [, from, to, step] = /^(\d+)(?:-(\d+))?(?:\/(\d+))?$/.exec(item) ?? [];
    const end = Number(to ?? (step === undefined ? from : last));
    for (let value = Number(from); value <= end; value += Number(step ?? 1)) {
      values.add(field === 'dayOfWeek' ? value % 7 : value);
    }
  }
  return [...values].sort((a, b) => a - b);
}

/** One spelling for what differs only in letter case, spacing or the length of names. */
function tidy(text: unknown): string {
  if (typeof text !== 'string' || text.length > MAX_LENGTH) return '';
  return tidyText(text)
    .toUpperCase()
    .replace(/ ?, ?| - |- /g, (separator) => separator.trim())
    .replace(LONG_NAMES, (name) => name.slice(0, 3));
}

function isValid(fields: Partial<CronFields>): boolean {
  if (FIELD_NAMES.every((name) => isPlain(name, fields[name]))) return true;
  // croner would take text with a colon for a date.
  const expression = toStandardCron(fields);
  if (CRONER_DIALECT.test(fields.dayOfWeek ?? '') || expression.includes(':')) return false;
  return Cron.validate(expression).valid;
}

/** A star or one number in range. Most expressions have nothing else, and parsing slows a boot. */
function isPlain(field: CronField, text = '*'): boolean {
  const { first, last } = FIELDS[field];
  return text === '*' || (/^\d\d?$/.test(text) && Number(text) >= first && Number(text) <= last);
}

function invalidField(subject: string, field: CronField, value: unknown): Error {
  const { label, values } = FIELDS[field];
  return invalidSchedule(
    `${subject} ${show(value)} as the ${label}. ${hintFor(field, tidy(value))}Write ${values}; ` +
      `or *, a list (1,5), a rising range (1-5) or a step (*/2).`,
  );
}

/** What to write in place of something that another scheduler would read in this field. */
function hintFor(field: CronField, text: string): string {
  const { first, last } = FIELDS[field];
  const [, from, to] = /^(\d+)-(\d+)$/.exec(withoutNames(text)) ?? [];
  if (Number(from) > Number(to) && Number(from) <= last && Number(to) >= first) {
    const values = valuesOf(field, `${from}/1,${first}-${to}`);
    return `A range cannot wrap round, so list its values: ${values.join()}. `;
  }
  if (Number(text.split('/')[1]) > last) {
    return `For a step this long, use every(), as in every('90m'). `;
  }
  if (field === 'day' && text.startsWith('L-')) {
    return `Days cannot be counted back from L, as in Quartz. Run daily, and test the date in when(). `;
  }
  if (field === 'dayOfWeek' && text === 'L') {
    return `For Quartz's L write SAT, and for the last Friday of the month FRIL. `;
  }
  return text.startsWith('/') ? `A step needs a start, as in *${text}. ` : '';
}
