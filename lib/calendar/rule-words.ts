import { timeClauses } from './cron-words.js';
import { countsInYear, type Rule, timesADay } from './rule-syntax.js';
import { formatDate } from './time-of-day.js';
import {
  every,
  joinWithAnd,
  list,
  listMonths,
  listWeekdays,
  ordinal,
  position,
  sentence,
  WEEKDAYS,
} from './words.js';

/** Such as `Every 2 weeks on Tuesday, at 09:00, from 2027-03-02`. The rule has its defaults filled in. */
export function describeRule(rule: Rule, start: number, until: number): string {
  const { FREQ, INTERVAL, WKST, COUNT, BYMONTH, BYWEEKNO, BYSETPOS } = rule;
  const times = { hours: rule.BYHOUR!, minutes: rule.BYMINUTE!, seconds: rule.BYSECOND! };
  const chosenDays = describeChosenDays(rule);
  const days = chosenDays ?? describeDays(rule);
  const countsWeeks = BYWEEKNO ?? (FREQ === 'week' && (INTERVAL > 1 || BYSETPOS));
  const clauses = [
    every(INTERVAL, FREQ) + (days && ` on ${days}`),
    BYWEEKNO && `in ${numbered(BYWEEKNO, 'week')} of the year`,
    BYMONTH && `in ${listMonths(BYMONTH)}`,
    ...timeClauses(times),
    BYSETPOS && !chosenDays && `only the ${positions(BYSETPOS)} of those in each ${FREQ}`,
    countsWeeks && WKST !== 1 && `with weeks that begin on ${WEEKDAYS[WKST]}`,
    (INTERVAL > 1 || COUNT) && `from ${formatDate(start)}`,
    until !== Infinity && `until ${formatDate(until)}`,
  ];
  return sentence(clauses.filter((clause) => typeof clause === 'string'));
}

/** The commonest use of BYSETPOS, such as `the last weekday`. */
function describeChosenDays(rule: Rule): string | undefined {
  const { FREQ, BYSETPOS } = rule;
  const isSimple = BYSETPOS && FREQ === 'month' && timesADay(rule) === 1;
  const isWeekdays = isSimple && describeDays(rule) === 'Monday through Friday';
  return isWeekdays ? `the ${positions(BYSETPOS)} weekday` : undefined;
}

/** A date must match each of these parts. */
function describeDays(rule: Rule): string {
  const { BYDAY = [], BYMONTHDAY, BYYEARDAY } = rule;
  const plain = BYDAY.filter(({ nth }) => nth === 0).map(({ weekday }) => weekday);
  const within = countsInYear(rule) ? ' of the year' : '';
  const nths = BYDAY.filter(({ nth }) => nth !== 0)
    .sort((a, b) => fromStart(a.nth, b.nth))
    .map(({ nth, weekday }) => `the ${position(nth)} ${WEEKDAYS[weekday]}${within}`);
  const parts = [
    joinWithAnd([...(plain.length > 0 ? [listWeekdays(plain)] : []), ...nths]),
    BYMONTHDAY && numbered(BYMONTHDAY, 'day') + (rule.FREQ === 'month' ? '' : ' of the month'),
    BYYEARDAY && `${numbered(BYYEARDAY, 'day')} of the year`,
  ];
  return parts.filter(Boolean).join(', if that is ');
}

/** Such as `the 1st, 15th and last day`. */
function numbered(values: readonly number[], unit: string): string {
  const forward = values.filter((value) => value > 0);
  const back = values.filter((value) => value < 0).map(position);
  const items = forward.length > 0 ? [list(forward, ordinal), ...back] : back;
  return `the ${joinWithAnd(items)} ${unit}`;
}

function positions(values: readonly number[]): string {
  return joinWithAnd(values.toSorted(fromStart).map(position));
}

/** Puts those that count from the end last. */
function fromStart(a: number, b: number): number {
  return Number(a < 0) - Number(b < 0) || a - b;
}
