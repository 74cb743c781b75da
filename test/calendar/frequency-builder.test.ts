import { describe, expect, it } from 'vitest';
import { calendarOf, type Define } from './helpers.js';

describe('builds', () => {
  it.each<[string | Define, string]>([
    [(s) => s.everyTenSeconds(), '*/10 * * * * *'],
    [(s) => s.everyFifteenSeconds().hourly(), '*/15 0 * * * *'],
    [(s) => s.hourly().everyFifteenSeconds(), '*/15 * * * * *'],
    [(s) => s.everyTwoSeconds().cron('5 4 * * *'), '*/2 5 4 * * *'],
    [(s) => s.everyTwoSeconds().cron('7 5 4 * * *'), '7 5 4 * * *'],
    [(s) => s.cron('7 5 4 * * *').cron('5 4 * * *'), '5 4 * * *'],
    [(s) => s.cron('7 5 4 * * *').thursdays(), '7 5 4 * * 4'],
    [(s) => s.cron('@monthly').at('6:00'), '0 6 1 * *'],
    [(s) => s.dailyAt('13:08:10'), '10 8 13 * * *'],
    [(s) => s.weeklyOn('mon', '1:08:10pm').fridays(), '10 8 13 * * 5'],
    [(s) => s.dailyAt('13:08:10').at('9:00'), '0 9 * * *'],
    [(s) => s.dailyAt('13:08:10').cron('5 4 * * *'), '5 4 * * *'],
    [(s) => s.everyTenSeconds().at('13:08:10'), '10 8 13 * * *'],
    [(s) => s.at('13:08:10').everyTenSeconds(), '*/10 * 13 * * *'],
    [(s) => s.everyThreeMinutes(), '*/3 * * * *'],
    [(s) => s.twiceDaily(), '0 1,13 * * *'],
    [(s) => s.twiceDailyAt(), '0 1,13 * * *'],
    [(s) => s.monthlyOn(), '0 0 1 * *'],
    [(s) => s.lastDayOfMonth(), '0 0 L * *'],
    [(s) => s.every('1s').every('120m'), 'every 2h'],
  ])('%s as %s', (schedule, expression) => {
    expect(calendarOf(schedule).expression).toBe(expression);
  });
});

describe('reads what people type', () => {
  it.each([
    ['8:05', '5 8'],
    [' 08:05:00\t', '5 8'],
    ['1:30pm', '30 13'],
    ['1:30 PM', '30 13'],
    ['7 p.m.', '0 19'],
    ['８：０５', '5 8'],
    ['12am', '0 0'],
    ['12:15pm', '15 12'],
  ])('the time %j', (time, fields) => {
    expect(calendarOf((s) => s.dailyAt(time)).expression).toBe(`${fields} * * *`);
  });

  it.each<[string | Define, string]>([
    [' 0  9\t* *   mon \n', '0 9 * * 1'],
    ['0 9, 17 * * Mon – Fri', '0 9,17 * * 1-5'],
    ['０\u00a0９ ＊ ＊ １，３', '0 9 * * 1,3'],
    ['@DAILY', '0 0 * * *'],
    ['0 0 1 January,sept Friday-Sunday', '0 0 1 1,9 5-7'],
    [(s) => s.days('Monday', ' thurs '), '* * * * 1,4'],
    [(s) => s.days('mon - wed, sat'), '* * * * 1-3,6'],
    [(s) => s.yearlyOn('march', 'l'), '0 0 L 3 *'],
  ])('%s', (schedule, clean) => {
    expect(calendarOf(schedule).key).toBe(calendarOf(clean).key);
  });
});

describe('refuses', () => {
  function expectRefusal(schedule: string | Define, message: string, code = 'INVALID_SCHEDULE') {
    expect(() => calendarOf(schedule, 'Europe/Berlin')).toThrow(
      expect.objectContaining({ code, message: expect.stringContaining(message) }),
    );
  }

  it.each(['25:00', '24:00', '13pm', '0am', '8:60', '8.30', '830', ''])('the time %j', (time) => {
    expectRefusal((s) => s.dailyAt(time), `dailyAt() got '${time}', which is not a time of day`);
  });

  it.each(['', '* * * *', '2027-01-01T00:00:00'])('%j', (text) => {
    expectRefusal(text, `'${text}' is not a cron expression`);
  });

  it.each<[string | Define, string]>([
    ['60 * * * *', `has '60' as the minute. Write 0-59`],
    ['60 * * * * *', `has '60' as the second`],
    ['*/90 * * * *', 'use every()'],
    ['0 22-2 * * *', 'a rising range'],
    ['0 0 * 13 *', `has '13' as the month`],
    ['0 0 * * 1#6', 'as the day of the week'],
    ['0 0 1 * +1', 'as the day of the week'],
    ['0 0 * * 1-5#2', 'as the day of the week'],
    [`${'1,'.repeat(1e6)}1 * * * *`, 'not a cron expression'],
    [(s) => s.cron(undefined as never), 'undefined is not a cron expression'],
    [(s) => s.between('8:00', undefined as never), 'between() got undefined'],
    [(s) => s.hourlyAt(60), 'hourlyAt() got 60 as the minute'],
    [(s) => s.hourlyAt(1.5), 'hourlyAt() got 1.5'],
    [(s) => s.hourlyAt('1 2'), `hourlyAt() got '1 2'`],
    [(s) => s.twiceDaily(1, 24), 'twiceDaily() got [ 1, 24 ] as the hour'],
    [(s) => s.days(), 'days() got []'],
    [(s) => s.days('mnday'), `days() got 'mnday'`],
    [(s) => s.monthlyOn(32), 'monthlyOn() got 32'],
    [(s) => s.yearlyOn(0), 'yearlyOn() got 0 as the month'],
    [(s) => s.daily().timezone('Mars/Olympus'), `timezone 'Mars/Olympus' is unknown`],
    [(s) => s.timezone('UTC').between('8:00', '9:00'), 'no frequency'],
    [(s) => s.every('2d').at('3:00'), 'every() cannot be combined'],
    [(s) => s.everySecond().every('2s'), 'every() cannot be combined'],
  ])('mistake %#, saying what is wrong', (schedule, message) => {
    expectRefusal(schedule, message);
  });

  it.each<string | Define>([
    '0 0 31 2 *',
    '0 0 31W 4 *',
    '* 2 * 3 0L',
    (s) => s.dailyAt('3:00').between('8:00', '17:00'),
    (s) => s.dailyAt('2:30').between('3:00', '17:00'),
    (s) => s.hourly().between('8:10', '8:20'),
    (s) => s.everySecond().between('8:00', '9:00').between('10:00', '11:00'),
    (s) => s.every('7d').mondays(),
    (s) => s.every('24h').between('8:00', '17:00'),
  ])('%s, which is never due', (schedule) => {
    expectRefusal(schedule, 'never due');
  });

  it('a period without a unit', () => {
    expectRefusal((s) => s.every(90 as never), `'90s'`, 'INVALID_DURATION');
  });
});
