import { afterEach, expect, it, vi } from 'vitest';
import { processTimezone, readTimezone } from '../../lib/calendar/zone.js';
import { calendarOf, runsAfter } from './helpers.js';

afterEach(() => {
  vi.unstubAllEnvs();
});

it.each([
  [' europe/BERLIN ', 'Europe/Berlin'],
  ['asia/kolkata', 'Asia/Kolkata'],
  ['us/eastern', 'US/Eastern'],
  ['america/port-au-prince', 'America/Port-au-Prince'],
  ['etc/utc', 'UTC'],
  ['cet', 'CET'],
  ['+5:30', '+05:30'],
  ['-0300', '-03:00'],
  ['\u221203:00', '-03:00'],
  ['-00:00', 'UTC'],
  ['GMT+0', 'UTC'],
])('reads %j as %s', (typed, name) => {
  expect(readTimezone(typed)).toBe(name);
});

it.each([
  ['europe/berln', 'Europe/Berlin'],
  ['new york', 'America/New_York'],
  ['Asia/Sydney', 'Australia/Sydney'],
])('answers %j by suggesting %s', (typed, name) => {
  expect(() => readTimezone(typed)).toThrow(`Did you mean "${name}"?`);
});

it.each(['BST', 'IST', 'UTC+3', 'Mars', '+25:00', '', undefined, 120])('refuses %j', (value) => {
  expect(() => readTimezone(value)).toThrow('Write an IANA name');
});

it.each(['EST', 'MST'])('accepts %s, which is an IANA name', (name) => {
  expect(readTimezone(name)).toBe(name);
});

it.each([
  ['GMT+8:00', `means '+08:00' in Java and in everyday use, but '-08:00' in a TZ variable`],
  ['utc -3', `means '-03:00' in Java`],
  ['PST', 'is an abbreviation'],
  ['mdt', 'is an abbreviation'],
  ['CEST', 'is an abbreviation'],
])('says what is ambiguous about %j', (value, cause) => {
  expect(() => readTimezone(value)).toThrow(cause);
  expect(() => calendarOf((s) => s.daily().timezone(value))).toThrow(cause);
});

it.each([
  ['+05:30', '2027-01-15T03:30:00Z'],
  ['-03:00', '2027-01-15T12:00:00Z'],
  ['-00:30', '2027-01-15T09:30:00Z'],
])('schedules at the fixed offset %s', (offset, run) => {
  expect(runsAfter(calendarOf('0 9 * * *', offset), '2027-01-15T00:00Z', 1)).toEqual([run]);
});

it.each([
  ['America/Chicago', 'America/Chicago'],
  ['JST-9', '+09:00'],
  ['', 'UTC'],
])('names the zone of a process with TZ=%j', (variable, name) => {
  vi.stubEnv('TZ', variable);

  expect(processTimezone()).toBe(name);
});

it('finds noon in every zone, in winter and summer', () => {
  for (const timeZone of Intl.supportedValuesOf('timeZone')) {
    const clock = new Intl.DateTimeFormat('sv', { timeZone, timeStyle: 'medium' });
    const calendar = calendarOf('0 12 1 1,7 *', timeZone);
    const runs = runsAfter(calendar, '2027-03-01T00:00Z', 2);

    expect(runs.map((run) => clock.format(new Date(run)))).toEqual(['12:00:00', '12:00:00']);
  }
});
