import { describe, expect, it } from 'vitest';
import { calendarOf } from './helpers.js';

function refusalOf(expression: string) {
  try {
    return `Accepted as: ${calendarOf(expression).describe()}`;
  } catch (error) {
    expect(error).toMatchObject({ code: 'INVALID_SCHEDULE' });
    return (error as Error).message;
  }
}

describe('reads as its author meant', () => {
  it.each([
    ['a crontab', '0 6 * * 1-5', 'At 06:00, Monday through Friday'],
    [
      'a crontab',
      '0 0 1,15 * 3',
      'At 00:00, on days 1 and 15 of the month and also on every Wednesday',
    ],
    ['a crontab', '0 10 ? * 5L', 'At 10:00, on the last Friday of the month'],
    ['Kubernetes', '0 9 * * ?', 'At 09:00'],
    ['Quartz', '0 0 2 * * ?', 'At 02:00'],
    ['Quartz', '0 0 12 1/1 * ? *', 'At 12:00'],
    ['Quartz', '0 15 10 ? * FRIL *', 'At 10:15, on the last Friday of the month'],
    ['Quartz', '0 0 12 ? 1/1 MON#1 *', 'At 12:00, on the first Monday of the month'],
    ['Quartz', '0 0 12 ? * 1-7', 'At 12:00'],
    [
      'Spring',
      '0 0/30 10-18 ? * MON-FRI',
      'Every 30 minutes, between 10:00 and 18:30, Monday through Friday',
    ],
    ['Spring', '0 0 9 * * 2-6', 'At 09:00, Tuesday through Saturday'],
    ['Spring', '0 0 9 ? * 0,6', 'At 09:00, only on Saturday and Sunday'],
    ['Spring', '0 0 9 ? MAR THU', 'At 09:00, only on Thursday, only in March'],
  ])('from %s, %s', (_dialect, expression, words) => {
    expect(calendarOf(expression).describe()).toBe(words);
  });
});

describe('refuses, with the dialect and a spelling that is accepted', () => {
  it.each([
    ['0 9 * * ? *', 'EventBridge', ['0 9 * * *']],
    ['0/15 * * * ? *', 'EventBridge', ['0/15 * * * *']],
    ['0 18 ? * 2-6 *', 'EventBridge', ['0 18 * * MON-FRI']],
    ['cron(15 10 ? * 6L 2027)', 'EventBridge', ['15 10 * * FRIL']],
    ['0 30 19 ? * 2-6', 'Quartz', ['0 30 19 ? * MON-FRI', '0 30 19 ? * TUE-SAT']],
    ['0 0 0 ? * 7', 'Quartz', ['0 0 0 ? * SAT', '0 0 0 ? * SUN']],
    ['0 30 17 ? * 2#3', 'Quartz', ['0 30 17 ? * MON#3', '0 30 17 ? * TUE#3']],
    ['0 0 12 * * 1,4/2 *', 'Quartz', ['0 0 12 * * SUN,WED/2', '0 0 12 * * MON,THU/2']],
    ['0 0 */2 * 1', 'crontab', ['0 0 * * 1', '0 0 1-31/2 * 1']],
    ['0 0 */10 * 1', 'crontab', ['0 0 * * 1', '0 0 1-31/10 * 1']],
    ['0 0 15 * */3', 'crontab', ['0 0 * * */3', '0 0 15 * 0-7/3']],
    ['0 0 */1 * 1', 'crontab', ['0 0 * * 1']],
    ['0 0 1-7 * */7', 'crontab', ['0 0 * * SUN#1', '0 0 1-7 * 0-7/7']],
    ['0 0 1 * */2', 'crontab', ['0 0 * * */2', '0 0 1 * 0-7/2']],
    ['0 0 8 15-21 * SAT', 'Spring', ['0 0 8 * * SAT#3', '0 0 8 15-21 * *']],
    ['0 0 0 13 * FRI', 'Spring', ['0 0 0 * * FRI', '0 0 0 13 * *']],
    ['0 0 0 1 * 1-7', 'Spring', ['0 0 0 1 * *']],
    ['CRON_TZ=Asia/Kolkata 0 9 * * 1-5', `timezone 'Asia/Kolkata'`, ['0 9 * * 1-5']],
    ['TZ=UTC @daily', 'Go', ['@daily']],
    ['H H/2 H * *', 'Jenkins', ['0 */2 1 * *']],
    ['H(0-29)/10 H(2-5) * * THU', 'Jenkins', ['0-29/10 2 * * THU']],
  ])('%s', (expression, dialect, spellings) => {
    const message = refusalOf(expression);

    expect(message).toContain(`The cron expression '${expression}'`);
    expect(message).toContain(dialect);
    for (const spelling of spellings) {
      expect(message).toContain(`'${spelling}'`);
      expect(refusalOf(spelling)).toMatch(/^Accepted/);
    }
  });

  it('and the advice for either day field works', () => {
    expect(refusalOf('0 0 0 */2 * 1')).toContain(`cron('0 0 0 */2 * *').days('1')`);
    expect(calendarOf((s) => s.cron('0 0 0 */2 * *').days('1')).describe()).toBe(
      'At 00:00, on days 1, 3, 5, ..., 31 of the month and also on every Monday',
    );
  });
});

it.each([
  ['@every 1h30m', `every('1h30m')`],
  ['rate(5 minutes)', `every('5 minutes')`],
  ['@reboot', 'onApplicationBootstrap()'],
  ['0 15 10 * * ? 2027', 'cannot be limited to years (2027)'],
  ['0 9 * * * 2027-2030', 'cannot be limited to years'],
  ['0 2 * * * /usr/bin/backup --all', 'leave out any year, command or comment'],
  ['? ? * * * *', 'belongs in a day field only'],
  ['0 0 22-2 * * ?', 'list its values: 0,1,2,22,23.'],
  ['0 0 * * FRI-MON', 'list its values: 0,1,5,6.'],
  ['0 15 10 L-2 * ?', 'cannot be counted back from L'],
  ['0 0 0 ? * L', `For Quartz's L write SAT`],
  ['0 /2 * * * ?', 'as in */2'],
  ['0 9:30 * * *', `has '9:30' as the hour`],
])('refuses %s, saying why', (expression, advice) => {
  expect(refusalOf(expression)).toContain(advice);
});
