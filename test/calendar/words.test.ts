// Reads each description as a person would, and checks that reading against the runs.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DAY } from '../../lib/support/duration.js';
import { dayOfMonth, dayOfWeek, field, month } from './arbitraries.js';
import { instantsAfter, storedCalendar } from './helpers.js';
import { matches } from './reference.js';

const seed = 20270104;
const WEEKDAYS = 'Monday Tuesday Wednesday Thursday Friday Saturday Sunday'.split(' ');
const MONTHS = 'Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec'.split(' ');
const NTH = { first: '#1', second: '#2', third: '#3', fourth: '#4', fifth: '#5', last: 'L' };
const LIST = String.raw`(\d+(?:(?:, |, \.\.\., | and | through )\d+)*)`;

const upTo = (end: number) => Array.from({ length: end }, (_, index) => index);

function readList(words: string) {
  const [, first, second, last] =
    /^(\d+), (\d+), \d+, \.\.\., (\d+)$/.exec(words)?.map(Number) ?? [];
  if (last) {
    return upTo(last + 1).filter((n) => n >= first! && (n - first!) % (second! - first!) === 0);
  }
  return words.split(/, | and /).flatMap((item) => {
    const [from, to = from] = item.split(' through ').map(Number);
    return upTo(to! + 1).slice(from);
  });
}

function secondsOf(time: string) {
  const [hour, minute, second = 0] = time.split(':').map(Number);
  return hour! * 3600 + minute! * 60 + second;
}

/** The seconds of the day that the words name. */
function readTimes(words: string) {
  if (/^at \d/.test(words)) return words.match(/[\d:]+/g)!.map(secondsOf);
  const listed = (unit: string) => {
    const list = new RegExp(`(?:at|during) ${unit}s? ${LIST}`).exec(words)?.[1];
    return list === undefined ? undefined : readList(list);
  };
  const [, count = 1, unit] = /^every (?:(\d+) )?(second|minute|hour)/.exec(words) ?? [];
  const period = Number(count) * ({ minute: 60, hour: 3600 }[unit as string] ?? 1);
  const [hours, minutes] = [listed('hour'), listed('minute')];
  const seconds = listed('second') ?? (unit ? undefined : [0]);
  const [from = 0, to = Infinity] =
    /between (\S+) and (\S+)/.exec(words)?.slice(1).map(secondsOf) ?? [];
  return upTo(86_400).filter(
    (time) =>
      time % period === 0 &&
      time >= from &&
      time <= to &&
      (hours?.includes(Math.floor(time / 3600)) ?? true) &&
      (minutes?.includes(Math.floor(time / 60) % 60) ?? true) &&
      (seconds?.includes(time % 60) ?? true),
  );
}

/** The three day fields that the words stand for. */
function readDates(description: string) {
  const words = description.replace(/\b[A-Z][a-z]{2,}/g, (name) =>
    String(WEEKDAYS.indexOf(name) + 1 || MONTHS.indexOf(name.slice(0, 3)) + 1),
  );
  const all = (pattern: string, read: (...groups: string[]) => unknown) =>
    [...words.matchAll(new RegExp(pattern, 'g'))].flatMap((match) => read(...match.slice(1)));
  const days = [
    ...all(`on days? ${LIST} of the month`, readList),
    ...all(String.raw`nearest day (\d+)`, (day) => `${day}W`),
    ...all('the last (week)?day', (week) => (week ? 'LW' : 'L')),
  ];
  const weekdays = [
    ...all(`(?:only on|also on every|^At 00:00,) ${LIST}`, readList),
    ...all(String.raw`the (\w+) (\d) of`, (nth, day) => day + NTH[nth as keyof typeof NTH]),
  ];
  const months = all(`only in ${LIST}`, readList);
  return [days, months, weekdays].map((items) => items.join() || '*').join(' ');
}

it('names exactly the times of day at which a schedule runs', () => {
  const steps = (...sizes: number[]) => fc.constantFrom('0', '0', ...sizes.map((n) => `*/${n}`));
  const second = fc.oneof(fc.constant('0'), steps(7, 20), field(0, 59));
  const minute = fc.oneof(steps(5, 7, 45), field(0, 59));
  const hour = fc.oneof(steps(2, 3, 5), field(0, 23));
  const property = fc.property(second, minute, hour, (...fields) => {
    const calendar = storedCalendar(`${fields.join(' ')} * * *`);
    const named = readTimes(calendar.describe().toLowerCase()).map((time) => time * 1000);
    const runs = instantsAfter(calendar, -1, named.length + 1);

    expect(runs.pop(), calendar.describe()).toBeGreaterThanOrEqual(DAY);
    expect(
      runs.findIndex((run, index) => run !== named[index]),
      calendar.describe(),
    ).toBe(-1);
  });
  fc.assert(property, { seed, numRuns: 200 });
});

it('names exactly the dates on which a schedule runs', () => {
  const days = upTo(366).map((day) => Date.UTC(2028, 0, 1 + day));
  const property = fc.property(dayOfMonth, month, dayOfWeek, (...fields) => {
    const calendar = storedCalendar(`0 0 ${fields.join(' ')}`);
    const named = `0 0 ${readDates(calendar.describe())}`;
    const runs = days.filter((day) => calendar.nextAfter(day - 1) === day);

    expect(
      days.filter((day) => matches(named, day)),
      calendar.describe(),
    ).toEqual(runs);
  });
  fc.assert(property, { seed, numRuns: 150 });
});
