import fc from 'fast-check';
import { RRuleTemporal } from 'rrule-temporal';
import { describe, expect, it } from 'vitest';
import { integer } from './arbitraries.js';
import { calendarOf, calendarOfSpec, instantsAfter, runsAfter } from './helpers.js';

const BERLIN = { timezone: 'Europe/Berlin' };
const FROM_MARCH = { startAt: '2027-03-02 9:00', ...BERLIN };

describe('a rule as people paste it', () => {
  const RULE = 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,TH;UNTIL=20271231';
  const START = 'DTSTART;TZID=Europe/Berlin:20270302T090000';
  const except = ['2027-03-16', '2027-04-01'];

  it.each([
    { rrule: `RRULE:${RULE}`, ...FROM_MARCH, except },
    { rrule: ` rrule: ${RULE.toLowerCase()};\n`, ...FROM_MARCH, except },
    { rrule: RULE.replace(/[;=,]/g, ' $& '), ...FROM_MARCH, except },
    { rrule: RULE.replace('20271231', '2027-12-31'), ...FROM_MARCH, except },
    { rrule: RULE.replace(';', '；'), ...FROM_MARCH, except: ['1 April 2027', '', '16.3.2027'] },
    { rrule: `${START}\nRRULE:${RULE}`, except },
    { rrule: `${START}\\nRRULE:${RULE}`, ...FROM_MARCH, except },
    { rrule: `${START} RRULE:${RULE} EXDATE;VALUE=DATE:20270401,20270316` },
    { rrule: `\ufeff${START}\r\nRRULE:${RULE.replace('VAL', '\r\n VAL')}\r\n`, except },
    {
      rrule: `\n  ${START}\n  RRULE:${RULE}\n  EXDATE:20270316T080000Z\n  EXDATE:20270401T070000Z`,
    },
    { rrule: `DTSTART:20270302T090000\n${RULE}\nEXDATE:20270316T090000`, ...BERLIN, except },
    { rrule: `DTSTART:20270302T080000Z\nRRULE:${RULE}`, ...BERLIN, except },
  ])('means the same as the clean form: %j', (spec) => {
    const clean = calendarOfSpec({ rrule: RULE, ...FROM_MARCH, except });

    expect(calendarOfSpec(spec).spec).toEqual(clean.spec);
  });

  it.each([
    [`${START}\nRRULE:${RULE}`, { timezone: 'Asia/Tokyo' }, 'but the timezone is Asia/Tokyo'],
    [`${START}\nRRULE:${RULE}`, { startAt: '2027-03-03' }, `but "startAt" is '2027-03-03'`],
    [`${START}\n${START}\nRRULE:${RULE}`, {}, 'DTSTART twice'],
    [`${START}\nRRULE:${RULE}\nRRULE:FREQ=DAILY`, {}, 'FREQ twice'],
    [`${START}\nRRULE:${RULE}\nRDATE:20270303`, {}, `the line 'RDATE'`],
    [`${START}\nRRULE:${RULE}\nEXDATE:20270316T000000Z`, {}, 'is 01:00 in Europe/Berlin'],
    [`${START}\nRRULE:${RULE};BYHOUR=9,17\nEXDATE:20270316T090000`, {}, 'Only whole days'],
    [`DTSTART;TZID=Romance Standard Time:20270302T090000\n${RULE}`, {}, 'is unknown'],
    [`DTSTART:20270230\n${RULE}`, {}, 'not a date'],
    [START, {}, 'has no FREQ'],
    [RULE, {}, 'needs "startAt"'],
  ])('is refused with its cause: %j', (rrule, rest, cause) => {
    expect(() => calendarOfSpec({ rrule, ...rest })).toThrow(cause);
  });
});

it.each([
  ['FREQ=HOURLY', 'FREQ takes DAILY, WEEKLY, MONTHLY or YEARLY'],
  ['FREQ=DAILY;BYHOUR=25', 'BYHOUR takes a whole number from 0 to 23'],
  ['FREQ=DAILY;BYHOUR=1 2', 'BYHOUR takes'],
  ['FREQ=DAILY;BYHOUR=', 'BYHOUR takes'],
  ['FREQ=DAILY;BYHOURS=5', 'Did you mean "BYHOUR"?'],
  ['FREQ=DAILY;BYHOUR=5;BYHOUR=6', 'BYHOUR twice'],
  ['FREQ=DAILY COUNT=3', 'Put a semicolon'],
  ['FREQ=DAILY;INTERVAL=0', 'INTERVAL takes'],
  ['FREQ=DAILY;COUNT=1001', 'from 1 to 1000'],
  ['FREQ=DAILY;COUNT=2;UNTIL=20280101', 'both COUNT and UNTIL'],
  ['FREQ=DAILY;UNTIL=soon', `UNTIL is 'SOON'`],
  ['FREQ=MONTHLY;BYMONTHDAY=32', 'or from -1 to -31'],
  ['FREQ=MONTHLY;BYMONTHDAY=0', 'BYMONTHDAY takes'],
  ['FREQ=MONTHLY;BYMONTHDAY=31;SKIP=BACKWARD', `'SKIP=BACKWARD', which is no part`],
  ['FREQ=MONTHLY;BYDAY=6MO', 'no month has that many'],
  ['FREQ=MONTHLY;BYDAY=0MO', 'BYDAY takes'],
  ['FREQ=MONTHLY;BYSETPOS=1', 'no other part to choose from'],
  ['FREQ=MONTHLY;BYWEEKNO=1', 'needs FREQ=YEARLY'],
  ['FREQ=WEEKLY;BYDAY=MON', 'BYDAY takes MO, TU'],
  ['FREQ=WEEKLY;BYDAY=2MO', 'has a number in BYDAY'],
  ['FREQ=WEEKLY;BYMONTHDAY=2', 'does not go with FREQ=WEEKLY'],
  ['FREQ=YEARLY;BYWEEKNO=1;COUNT=101', 'COUNT is at most 100'],
  ['FREQ=YEARLY;BYWEEKNO=1;BYMONTH=6', 'too complex'],
  [
    `FREQ=DAILY;${['HOUR', 'MINUTE', 'SECOND'].map((part) => `BY${part}=1,2,3,4,5,6,7`).join(';')}`,
    '343 times a day',
  ],
  ['FREQ=DAILY;BYHOUR=9;BYSETPOS=2', 'never occurs'],
  ['FREQ=YEARLY;BYDAY=1MO,2MO,3MO,4MO,5MO,6MO,7MO,8MO,9MO,10MO,11MO', 'at most 10 days'],
  ['FREQ=YEARLY;BYWEEKNO=1,2,3,4,5,6,7,8,9;BYDAY=MO,TU,WE,TH,FR,SA,SU', 'at most 60 days'],
  [`FREQ=DAILY\nEXDATE:${'20280101,'.repeat(1001)}`, 'has 1001 dates'],
  [`FREQ=DAILY;BYHOUR=${'1,'.repeat(250)}1`, 'the most is 500'],
  [' '.repeat(1e6) + 'FREQ=DAILY', 'the most is 60000'],
  [{ freq: 'DAILY' }, 'must be text'],
])('refuses a rule with its cause: %#', (rrule, cause) => {
  const refusal = { code: 'INVALID_SCHEDULE', message: expect.stringContaining(cause) };

  expect(() => calendarOfSpec({ rrule, ...FROM_MARCH })).toThrow(expect.objectContaining(refusal));
});

it.each([
  'FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30',
  'FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30;COUNT=3',
  'FREQ=DAILY;INTERVAL=7;BYDAY=MO',
  'FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6',
  'FREQ=DAILY;UNTIL=20270301',
])('finds that %s never occurs', (rrule) => {
  const { startAt } = FROM_MARCH;

  expect(calendarOfSpec({ rrule, startAt }).nextAfter(0)).toBe(Infinity);
  expect(() => calendarOf((s) => s.rrule(rrule, { startAt }))).toThrow('No date from its start on');
});

it.each([
  ['FREQ=DAILY', 'Every day, at 09:00'],
  [
    'FREQ=DAILY;BYHOUR=8,20;COUNT=4',
    'Every day, at 08:00 and 20:00, from 2027-03-02, until 2027-03-04',
  ],
  ['FREQ=WEEKLY;INTERVAL=2', 'Every 2 weeks on Tuesday, at 09:00, from 2027-03-02'],
  [
    'FREQ=WEEKLY;BYDAY=SU,SA;BYMONTH=6,7,8',
    'Every week on Saturday and Sunday, in June through August, at 09:00',
  ],
  ['FREQ=MONTHLY', 'Every month on the 2nd day, at 09:00'],
  ['FREQ=MONTHLY;BYMONTHDAY=11,-3', 'Every month on the 11th and third to last day, at 09:00'],
  [
    'FREQ=MONTHLY;BYDAY=-2MO,1FR',
    'Every month on the first Friday and the second to last Monday, at 09:00',
  ],
  ['FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1', 'Every month on the last weekday, at 09:00'],
  [
    'FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13',
    'Every month on Friday, if that is the 13th day, at 09:00',
  ],
  [
    'FREQ=MONTHLY;BYMONTHDAY=28,29,30;BYSETPOS=-1',
    'Every month on the 28th through 30th day, at 09:00, only the last of those in each month',
  ],
  ['FREQ=YEARLY', 'Every year on the 2nd day of the month, in March, at 09:00'],
  ['FREQ=YEARLY;BYDAY=20MO', 'Every year on the 20th Monday of the year, at 09:00'],
  [
    'FREQ=YEARLY;BYWEEKNO=1;WKST=SU',
    'Every year on Tuesday, in the 1st week of the year, at 09:00, with weeks that begin on Sunday',
  ],
])('describes %s', (rrule, words) => {
  expect(calendarOfSpec({ rrule, ...FROM_MARCH }).describe()).toBe(words);
});

describe.each([
  ['a rule', { rrule: 'FREQ=DAILY' }],
  ['an interval', { every: '1 day' }],
])('%s at a time that the clocks change', (_kind, daily) => {
  it('runs as the gap ends, and keeps its time even if it starts there', () => {
    const calendar = calendarOfSpec({ ...daily, startAt: '2027-03-28 2:30', ...BERLIN });

    expect(runsAfter(calendar, '2027-03-01', 2)).toEqual([
      '2027-03-28T01:00:00Z',
      '2027-03-29T00:30:00Z',
    ]);
  });

  it('runs on the first pass only', () => {
    const calendar = calendarOfSpec({ ...daily, startAt: '2017-01-01 2:30', ...BERLIN });

    expect(runsAfter(calendar, '2027-10-31', 2)).toEqual([
      '2027-10-31T00:30:00Z',
      '2027-11-01T01:30:00Z',
    ]);
  });

  it('first runs at a start that has milliseconds', () => {
    const startAt = new Date('2027-04-01T10:11:12.345Z');

    expect(calendarOfSpec({ ...daily, startAt }).nextAfter(startAt.getTime() - 1)).toBe(
      startAt.getTime(),
    );
  });
});

it('ends at an UNTIL in the repeated hour, after the run on its first pass', () => {
  const rrule = 'FREQ=DAILY;UNTIL=20271031T011500Z';
  const calendar = calendarOfSpec({ rrule, startAt: '2027-10-30 2:30', ...BERLIN });

  expect(instantsAfter(calendar, Date.UTC(2027, 9, 31), 2)).toEqual([
    Date.UTC(2027, 9, 31, 0, 30),
    Infinity,
  ]);
});

it('gives the same answers whatever it was asked before', () => {
  const rrule = 'FREQ=WEEKLY;BYDAY=SA,SU;BYHOUR=2,9;UNTIL=20271115';
  const fresh = () => calendarOfSpec({ rrule, startAt: '2027-03-06 2:30', ...BERLIN });
  const instant = integer(0, 270 * 48).map(
    (halfHours) => Date.UTC(2027, 2) + halfHours * 1_800_000,
  );
  const used = fresh();
  const property = fc.property(instant, fc.constantFrom(-1, 0), (at, shift) => {
    expect(used.nextAfter(at + shift)).toBe(fresh().nextAfter(at + shift));
  });

  fc.assert(property, { seed: 1, numRuns: 1000 });
});

it('reads the usual forms of a date as it does the others', () => {
  const instant = integer(1, 2e9).map((seconds) => new Date(1e12 + seconds * 1000).toISOString());
  const property = fc.property(instant, fc.constantFrom(10, 16, 19, 24), (iso, length) => {
    const specAt = (at: string) => calendarOfSpec({ at, ...BERLIN }).spec;

    expect(specAt(iso.slice(0, length))).toEqual(specAt(` ${iso.slice(0, length)}`));
  });

  fc.assert(property, { seed: 1 });
});

it('agrees with the library on whole rules, although it asks it only for dates', () => {
  const some = (item: fc.Arbitrary<unknown>) =>
    fc.uniqueArray(item, { minLength: 1, maxLength: 3 });
  const weekday = fc.constantFrom('MO', 'TU', 'WE', 'TH', 'FR', 'SA', 'SU');
  const parts = fc.record(
    {
      FREQ: fc.constantFrom('DAILY', 'WEEKLY', 'MONTHLY', 'YEARLY'),
      INTERVAL: integer(1, 5),
      WKST: weekday,
      BYDAY: some(weekday),
      BYHOUR: some(integer(0, 23)),
      BYSETPOS: fc.constantFrom('1', '-1', '1,-1'),
    },
    { requiredKeys: ['FREQ', 'BYHOUR'] },
  );
  const day = (first: number) => integer(first, first + 1500).map((n) => Date.UTC(2020, 0, n, 9));
  const property = fc.property(parts, day(1), day(1600), (rule, start, from) => {
    const rrule = Object.entries(rule)
      .map((part) => part.join('='))
      .join(';');
    const dtstart = new Date(start).toISOString().replace(/[-:]|\.000/g, '');
    const library = new RRuleTemporal({ rruleString: `DTSTART:${dtstart}\nRRULE:${rrule}` });

    const calendar = calendarOfSpec({ rrule, startAt: new Date(start) });

    expect(calendar.nextAfter(from)).toBe(library.next(new Date(from))!.epochMilliseconds);
  });

  fc.assert(property, { seed: 1, numRuns: 300 });
});

describe('every, with a start', () => {
  it.each([
    ['2 weeks', '2027-03-16 0:30', ['2027-03-15T23:30', '2027-03-29T22:30', '2027-04-12T22:30']],
    ['1w 7D', '2027-03-16 0:30', ['2027-03-15T23:30', '2027-03-29T22:30', '2027-04-12T22:30']],
    ['336h', '2027-03-16 0:30', ['2027-03-15T23:30', '2027-03-29T23:30', '2027-04-12T23:30']],
    ['3 Months', '2017-08-31 9:00', ['2027-05-31T07:00', '2027-08-31T07:00', '2027-11-30T08:00']],
    ['1mo', '2028-01-31 9:00', ['2028-01-31T08:00', '2028-02-29T08:00', '2028-03-31T07:00']],
    ['1y', '2024-02-29 9:00', ['2028-02-29T08:00', '2029-02-28T08:00', '2030-02-28T08:00']],
  ])('%s from %s', (every, startAt, runs) => {
    const calendar = calendarOfSpec({ every, startAt, ...BERLIN });

    expect(runsAfter(calendar, '2027-03-15', 3)).toEqual(runs.map((run) => `${run}:00Z`));
  });

  it.each([
    ['1d', 'Every day, at 09:00'],
    ['2w', 'Every 2 weeks on Sunday, at 09:00'],
    ['336h', 'Every 336 hours'],
    ['3mo', 'Every 3 months on the 31st or the last day of a shorter month, at 09:00'],
    ['1 year', 'Every year on 31 January, at 09:00'],
  ])('describes %s', (every, words) => {
    expect(calendarOfSpec({ every, startAt: '2027-01-31 9:00' }).describe()).toBe(words);
  });
});

describe('except', () => {
  it.each([
    [{ cron: '30 0,23 * * *' }, ['2027-03-27T22:30:00Z', '2027-03-29T22:30:00Z']],
    [{ every: '1h' }, ['2027-03-27T22:00:00Z', '2027-03-29T22:00:00Z']],
    [
      { every: '1d', startAt: '2027-03-01 23:30' },
      ['2027-03-27T22:30:00Z', '2027-03-30T21:30:00Z'],
    ],
  ])('leaves out whole local days of %j', (spec, runs) => {
    const calendar = calendarOfSpec({ ...spec, ...BERLIN, except: ['2027-03-29', '2027-03-28'] });

    expect(runsAfter(calendar, '2027-03-27T21:30Z', 2)).toEqual(runs);
    expect(calendar.describe()).toMatch(/, except on 2027-03-28 and 2027-03-29$/);
    expect(calendar.identity).not.toBe(calendarOfSpec({ ...spec, ...BERLIN }).identity);
  });

  it.each([
    ['2027-12-24', 'must be a list'],
    [[new Date(0)], 'as text with no time'],
    [['2027-12-24T00:00:00.000Z'], 'as text with no time'],
    [['2027-12'], 'one day'],
    [['2027-02-30'], 'not a date'],
    [['03/04/2027'], 'the day or the month could come first'],
    [Array(1e6), 'has 1000000 dates, and the most is 1000'],
  ])('is refused with its cause: %#', (except, cause) => {
    expect(() => calendarOfSpec({ cron: '@daily', except })).toThrow(cause);
  });
});

describe('in code', () => {
  const startAt = '2027-03-01 9:00';

  it('takes windows and dates from any place in the chain', () => {
    const calendar = calendarOf((s) =>
      s
        .except(['2027-03-02'])
        .rrule('FREQ=DAILY;BYHOUR=9,20', { startAt })
        .between('8:00', '17:00')
        .except(['2027-03-03'])
        .timezone('Asia/Tokyo'),
    );

    expect(runsAfter(calendar, '2027-02-01', 2)).toEqual([
      '2027-03-01T00:00:00Z',
      '2027-03-04T00:00:00Z',
    ]);
  });

  it('accepts a rule that has ended', () => {
    const calendar = calendarOf((s) => s.rrule('FREQ=DAILY;COUNT=1', { startAt: '2020-01-01' }));

    expect(calendar.nextAfter(Date.UTC(2021, 0))).toBe(Infinity);
  });

  it.each([
    [(s) => s.weekdays().rrule('FREQ=DAILY', { startAt }), 'cannot be combined'],
    [(s) => s.rrule('FREQ=DAILY', { start: startAt }), 'Did you mean "startAt"?'],
    [(s) => s.rrule('FREQ=DAILY', { startAt: 'now' }), 'must be fixed'],
    [(s) => s.rrule('FREQ=DAILY', { startAt: 'today 9:00' }), 'must be fixed'],
    [(s) => s.rrule('FREQ=DAILY', { startAt }).between('10:00', '11:00'), 'is never due'],
    [(s) => s.daily().except(['today']), 'must be fixed'],
  ])('refuses %s', (define, cause) => {
    expect(() => calendarOf(define)).toThrow(cause);
  });
});
