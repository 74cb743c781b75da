import { CronPattern } from 'croner';
import { show } from '../support/text.js';
import { invalidSchedule } from './invalid-schedule.js';

/** The fields of a six-field expression, in order. */
const FIELDS = {
  second: { label: 'second', last: 59, values: '0-59' },
  minute: { label: 'minute', last: 59, values: '0-59' },
  hour: { label: 'hour', last: 23, values: '0-23' },
  day: { label: 'day of the month', last: 31, values: '1-31, L, LW or 15W' },
  month: { label: 'month', last: 12, values: '1-12 or JAN-DEC' },
  dayOfWeek: { label: 'day of the week', last: 7, values: '0-7, SUN-SAT, 5L or 5#3' },
};
export type CronField = keyof typeof FIELDS;
const FIELD_NAMES = Object.keys(FIELDS) as CronField[];

/** The text of each field. Only a six-field expression has a `second`. */
export type CronFields = Record<Exclude<CronField, 'second'>, string> & { second?: string };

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

/** Splits an expression or macro into fields. What they hold is checked by `parseCron`. */
export function splitCron(expression: unknown): CronFields {
  const isText = typeof expression === 'string' && expression.length <= MAX_LENGTH;
  const text = isText ? tidy(expression) : '';
  const parts = (MACROS.get(text) ?? text).split(/\s+/);
  if (parts.length !== 5 && parts.length !== 6) {
    throw invalidSchedule(
      `cron() got ${show(expression)}, which is not a cron expression. Write five fields as in ` +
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

/** The values that each field allows. Throws if a field is malformed. */
export function parseCron(fields: CronFields): CronPattern {
  try {
    return parse(fields);
  } catch (error) {
    const field = FIELD_NAMES.find((name) => !isValid(name, fields[name] ?? '0'));
    if (field === undefined) throw error;
    throw invalidField(`cron(${show(joinCron(fields))}) has`, field, fields[field]);
  }
}

/** The text of one field, from a method's argument: a number, cron syntax or a list of either. */
export function readField(method: string, field: CronField, value: unknown): string {
  const items = [value].flat(2);
  const isPlain = items.every((item) => typeof item === 'number' || typeof item === 'string');
  const text = isPlain ? items.join(',') : '';
  const tidied = text.length <= MAX_LENGTH ? tidy(text).replace(/\s*([,-])\s*/g, '$1') : '';
  if (!/^\S+$/.test(tidied) || !isValid(field, tidied)) {
    throw invalidField(`${method}() got`, field, items.length === 1 ? items[0] : items);
  }
  return tidied;
}

function tidy(text: string): string {
  return text
    .trim()
    .toUpperCase()
    .replace(LONG_NAMES, (name) => name.slice(0, 3));
}

/** Six fields in the plainest syntax: `5/15`, which @nestjs/schedule allows, becomes `5-59/15`. */
export function toStandardCron(fields: Partial<CronFields>): string {
  return FIELD_NAMES.map((name) => {
    const text = fields[name] ?? (name === 'second' ? '0' : '*');
    return text.replaceAll('?', '*').replace(STEP_WITHOUT_END, `$1-${FIELDS[name].last}/`);
  }).join(' ');
}

function parse(fields: Partial<CronFields>): CronPattern {
  if (CRONER_DIALECT.test(fields.dayOfWeek ?? '')) throw new SyntaxError('Not cron syntax.');
  return new CronPattern(toStandardCron(fields));
}

function isValid(field: CronField, text: string): boolean {
  try {
    parse({ [field]: text });
    return true;
  } catch {
    return false;
  }
}

function invalidField(subject: string, field: CronField, value: unknown): Error {
  const { label, last, values } = FIELDS[field];
  const step = Number(String(value).split('/')[1]);
  const stepHint = step > last ? ` For a step this long, use every(), as in every('90m').` : '';
  return invalidSchedule(
    `${subject} ${show(value)} as the ${label}. Write ${values}; ` +
      `or *, a list (1,5), a rising range (1-5) or a step (*/2).${stepHint}`,
  );
}
