import { expect, it } from 'vitest';
import { readZone } from '../../lib/calendar/zone.js';
import { readPeriod } from '../../lib/calendar/typed-dates.js';

/** It is already 10 April in Berlin. */
const NOW = Date.parse('2027-04-09T23:30:00Z');

function read(text, zone = 'Europe/Berlin') {
  const { first, last } = readPeriod('--from', text, readZone(zone), NOW);
  return [first, last].map((instant) => new Date(instant).toISOString());
}

it.each([
  '2027-03-25',
  ' 2027-3-25\r\n',
  '2027/03/25',
  '2027.03.25',
  '20270325',
  '2027–03–25',
  '２０２７-０３-２５',
  '25.03.2027',
  '25. 3. 2027',
  '25/03/2027',
  '3/25/2027',
  '25 March 2027',
  '25\u00a0MAR\u00a02027',
  '25-Mar-2027',
  'March 25th, 2027',
  'Mar. 25 2027',
])("reads %j as that whole day in the task's zone", (text) => {
  expect(read(text)).toEqual(['2027-03-24T23:00:00.000Z', '2027-03-25T22:59:59.999Z']);
});

it.each([
  '2027-03-25 14:30',
  '2027-03-25T14:30:00',
  '2027-03-25 2:30 PM',
  '2027-03-25 2:30pm',
  'March 25, 2027 at 2:30pm',
  '25.03.2027, 14:30',
  '2027-03-25T13:30:00.000Z',
  '2027-03-25 13:30 UTC',
  '2027-03-25 13:30:00+00',
  '2027-03-25T08:30-05:00',
  '2027-03-25 19:00:00 +0530',
  '2027-03-25 9:30am America/New_York',
])('reads %j as one instant', (text) => {
  expect(read(text)).toEqual(['2027-03-25T13:30:00.000Z', '2027-03-25T13:30:00.000Z']);
});

it.each([
  ['2027-02', '2027-01-31T23:00:00.000Z', '2027-02-28T22:59:59.999Z'],
  ['March 2027', '2027-02-28T23:00:00.000Z', '2027-03-31T21:59:59.999Z'],
  ['Yesterday', '2027-04-08T22:00:00.000Z', '2027-04-09T21:59:59.999Z'],
  ['today', '2027-04-09T22:00:00.000Z', '2027-04-10T21:59:59.999Z'],
  ['yesterday 9am', '2027-04-09T07:00:00.000Z'],
  ['3 days ago', '2027-04-06T23:30:00.000Z'],
  ['now', '2027-04-09T23:30:00.000Z'],
  // The clocks skip the first of these times, and repeat the second.
  ['2027-03-28 02:30', '2027-03-28T01:00:00.000Z'],
  ['2026-10-25 02:30', '2026-10-25T00:30:00.000Z'],
])('reads %j', (text, first, last = first) => {
  expect(read(text)).toEqual([first, last]);
});

it.each(['America/Santiago', 'Pacific/Auckland', 'America/Los_Angeles', 'Pacific/Kiritimati'])(
  'agrees with Intl on where each day of a year begins and ends in %s',
  (timeZone) => {
    const format = new Intl.DateTimeFormat('sv', { timeZone });
    for (let day = 1; day <= 365; day++) {
      const date = new Date(Date.UTC(2026, 0, day)).toISOString().slice(0, 10);
      const [first, last] = read(date, timeZone).map(Date.parse);
      const isInDay = [first - 1, first, last, last + 1].map((at) => format.format(at) === date);
      expect(isInDay, date).toEqual([false, true, true, false]);
    }
  },
);

it.each([
  ['03/04/2027', 'Write 2027-04-03 or 2027-03-04'],
  ['2027-02-30', 'not a date'],
  ['2027-13-01', 'not a date'],
  ['2027-01-00', 'not a date'],
  ['1 Smarch 2027', 'not a date'],
  ['25.03.27', 'not a date'],
  ['2027-03 14:30', 'not a date'],
  ['2027-03-25 25:00', 'not a date'],
  ['2027-03-25 14:30 IST', 'abbreviation'],
  ['3 ago', 'no unit'],
  ['', 'not a date'],
])('refuses %j', (text, message) => {
  expect(() => read(text)).toThrow(message);
});
