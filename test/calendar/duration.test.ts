import { expect, it } from 'vitest';
import { parseDuration } from '../../lib/support/duration.js';
import { calendarOf } from './helpers.js';

it.each([
  ['1m', 60_000],
  ['1 MIN', 60_000],
  ['5MS', 5],
  ['1H 30M', 5_400_000],
  ['1h30m15s', 5_415_000],
  [' 1.5\u00a0Hours\r\n', 5_400_000],
])('reads %j', (text, milliseconds) => {
  expect(parseDuration('The lease', text)).toBe(milliseconds);
});

it.each([
  ['1M', `The lease is '1M', where M could mean minutes or months. Write '1m' for minutes.`],
  [' 6 M ', `Write '6m' for minutes`],
  ['1y 2M', 'minutes or months'],
  ['1M 2d', 'minutes or months'],
  ['1mo', 'months differ in length'],
  ['3 Months', 'months differ in length'],
  ['-1h 90m', 'not a positive duration'],
  ['1h30', 'not a positive duration'],
  ['1,5h', 'not a positive duration'],
])('refuses %j', (text, cause) => {
  expect(() => parseDuration('The lease', text)).toThrow(
    expect.objectContaining({ code: 'INVALID_DURATION', message: expect.stringContaining(cause) }),
  );
});

it('refuses a period that could be a month', () => {
  expect(() => calendarOf((s) => s.every('1M'))).toThrow('minutes or months');
});
