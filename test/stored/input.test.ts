import { describe, expect, it } from 'vitest';
import { memoryStore, OnSchedule, StoredSchedules, WithoutOverlapping } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { handling, many, storedFleet } from './digests.js';

async function schedulesOf(options = {}) {
  const { app } = await boot([], { cluster: createCluster(), ...options });
  return app.get(StoredSchedules);
}

const circular = {};
circular.self = circular;

describe('a spec', () => {
  it.each([
    [{}, 'needs one of "cron", "rrule", "every" and "at", but has none'],
    [{ cron: '* * * * *', at: new Date() }, 'has "cron" and "at"'],
    [{ corn: '* * * * *' }, 'Did you mean "cron"?'],
    [null, 'takes an object'],
    [{ cron: 'every day' }, 'is not a cron expression'],
    [{ cron: '61 * * * *' }, 'minute'],
    [{ cron: { toString: 1 } }, 'is not a cron expression'],
    [{ at: { getTime: 1 } }, 'must be a date'],
    [{ cron: 5 }, 'is not a cron expression'],
    [{ cron: '0 9 * * ? *' }, '?'],
    [{ cron: '0 0 30 2 *' }, 'is never due'],
    [{ cron: '1,'.repeat(1e6) }, 'has 2000000 characters'],
    [{ cron: '0 9 * * *', timezone: 'Berlin' }, 'Did you mean "Europe/Berlin"?'],
    [{ cron: '0 9 * * *', endAt: '2027-03-01' }, 'would first run at 2027-03-02T09:00'],
    [{ cron: '0 9 * * *', startAt: '2027-05-01', endAt: '2027-04-01' }, 'is never due'],
    [{ cron: '0 9 * * *', limit: 0 }, 'whole number of runs'],
    [{ every: '5' }, 'has no unit'],
    [{ every: '10ms' }, 'shortest period is a second'],
    [{ every: '1M' }, 'For months, give a "startAt"'],
    [{ every: '3 months' }, 'For months, give a "startAt"'],
    [{ every: '1.5 months', startAt: '2027-04-01' }, 'a whole number'],
    [{ at: '2027-04-01', except: ['2027-04-01'] }, 'takes no "except"'],
    [{ rrule: 'FREQ=DAILY;COUNT=2', startAt: '2027-01-01' }, 'no date from now on fits it'],
    [{ rrule: 'FREQ=HOURLY', startAt: '2027-01-01' }, 'FREQ takes DAILY'],
    [{ at: new Date(NaN) }, 'Invalid Date'],
    [{ at: 1_800_000_000 }, 'must be a date'],
    [{ at: 'soon' }, 'is not a date'],
    [{ at: '03/04/2027' }, 'the day or the month could come first'],
    [{ at: '2026-03-01' }, 'Choose a later time'],
    [{ at: '2027-04-01', limit: 2 }, 'takes no "limit"'],
    [{ every: '1h', data: { when: new Date() } }, '"when" is a Date'],
    [{ every: '1h', data: circular }, 'is not JSON'],
    [{ every: '1h', data: 'x'.repeat(16_000) }, 'the most is 16000'],
  ])('is refused in plain words, and harms nothing: %#', async (spec, words) => {
    const schedules = await schedulesOf();
    await schedules.set('digest', 'a', { cron: '0 8 * * *' });
    const before = await schedules.get('digest', 'a');

    const error = await schedules.set('digest', 'a', spec).catch((refusal) => refusal);

    expect(error).toMatchObject({
      code: 'INVALID_SCHEDULE',
      message: expect.stringContaining(words),
    });
    expect(error.message).not.toMatch(/\w\(|\n/);
    expect(error.message.length).toBeLessThan(500);
    expect(() => schedules.preview(spec)).toThrow(error.message);
    expect(await schedules.get('digest', 'a')).toEqual(before);
  });

  it('is refused without a look at most of its data, if that is far too large', async () => {
    let reads = 0;
    const data = new Proxy(Array(2e6).fill(0), { get: (list, key) => (reads++, list[key]) });

    const set = (await schedulesOf()).set('digest', 'a', { every: '1h', data });

    await expect(set).rejects.toThrow('has too many bytes as JSON, and the most is 16000');
    expect(reads).toBeLessThan(50_000);
  });

  it('means the same however it is typed', async () => {
    const schedules = await schedulesOf();
    const clean = schedules.preview({ cron: '5 8 * * 1-5', timezone: 'Europe/Berlin', limit: 2 });
    const typed = {
      cron: ' 05  08 * * mon-FRI\n',
      timezone: ' europe/berlin ',
      limit: ' 2',
      every: '',
      at: null,
    };

    expect(schedules.preview(typed)).toEqual(clean);
    expect(clean).toEqual({
      description: 'At 08:05, Monday through Friday',
      timezone: 'Europe/Berlin',
      nextRuns: ['2027-03-02T07:05:00.000Z', '2027-03-03T07:05:00.000Z'],
    });
  });

  it.each([
    '2027-04-01 8:05',
    '1 April 2027, 8:05am',
    '2027-04-01T06:05:00Z',
    new Date('2027-04-01T06:05Z'),
  ])('reads the time %s in its zone', async (at) => {
    const { nextRuns } = (await schedulesOf()).preview({ at, timezone: 'Europe/Berlin' });
    expect(nextRuns).toEqual(['2027-04-01T06:05:00.000Z']);
  });
});

describe('setMany', () => {
  it('names a malformed spec, and stores none', async () => {
    const schedules = await schedulesOf();
    const specs = [...many(300, { every: '1h' }), { id: 'bad', every: '1h', timezone: 'Mars' }];

    await expect(schedules.setMany('digest', specs)).rejects.toThrow(/^Schedule 'bad': .*Mars/);
    expect(await schedules.count('digest')).toBe(0);
  });

  it('names one that is past, and stores the rest', async () => {
    const schedules = await schedulesOf();
    const specs = [{ id: 'old', at: '2020-01-01' }, ...many(3, { every: '1h' })];

    await expect(schedules.setMany('digest', specs)).rejects.toThrow(
      /'old'.*The rest have been stored/,
    );
    expect(await schedules.count('digest')).toBe(3);
  });
});

describe('an id', () => {
  const ids = [
    'a',
    'A',
    'a ',
    '__proto__',
    '{x}',
    'a\0b',
    'a\nb',
    "'; DROP--",
    '%_',
    '日本',
    '😀',
    'x'.repeat(200),
  ];

  it('may be any text, and every character counts', async () => {
    const { cluster, calls, worker } = storedFleet();
    const { schedules } = await worker();
    await schedules.setMany(
      'digest',
      ids.map((id) => ({ id, cron: '0 12 * * *', data: id })),
    );

    await cluster.advance('1m');

    expect(calls.map(({ id }) => id).sort()).toEqual(ids.toSorted());
    for (const id of ids) {
      expect(await schedules.get('digest', id)).toMatchObject({
        id,
        data: id,
        lastRun: { status: 'succeeded' },
      });
    }
  });

  it.each(['', 'x'.repeat(201), '\ud800', undefined, 1.5, {}])(
    'is refused otherwise: %#',
    async (id) => {
      const set = (await schedulesOf()).set('digest', id, { every: '1h' });
      await expect(set).rejects.toThrow('The id of a schedule must be text of 1 to 200 characters');
    },
  );
});

it('lists in pages, by prefix', async () => {
  const schedules = await schedulesOf();
  await schedules.setMany('digest', [...many(12, { every: '1h' }), { id: 'other', every: '1h' }]);
  const pages = [];

  for (let after; pages.length === 0 || after;) {
    const { rows, next } = await schedules.list('digest', { prefix: 'tenant-1', after, limit: 2 });
    pages.push(rows.map(({ id }) => id));
    after = next;
  }

  expect(pages).toEqual([['tenant-1', 'tenant-10'], ['tenant-11']]);
  expect([await schedules.count('digest'), await schedules.count('none')]).toEqual([13, 0]);
  await expect(schedules.list('digest', { limit: 1001 })).rejects.toThrow('from 1 to 1000');
});

describe('the boot', () => {
  const start = (providers, options = {}) =>
    boot(providers, { cluster: createCluster(), ...options });

  it.each([
    [(s) => s.daily(), 'Each stored schedule has its own times, given to set(). Remove daily().'],
    [(s) => s.timeout('1m').timezone('UTC'), 'Remove timezone().'],
    [(s) => s.onEveryServer(), 'Remove onEveryServer().'],
    [(s) => s.useStore('other'), 'Remove useStore().'],
    [(s) => s.concurrency(0), 'concurrency() must be a whole number'],
  ])('refuses a setting that a handler cannot have: %#', async (configure, words) => {
    const error = await start([handling('digest', () => {}, configure)]).catch(
      (refusal) => refusal,
    );
    expect(error.message).toMatch(/^Handler "digest": /);
    expect(error.message).toContain(words);
  });

  it('refuses a handler with no name, or with that of another', async () => {
    await expect(start([handling(undefined, () => {})])).rejects.toThrow(
      '@OnSchedule on Handler.handle',
    );
    const twins = [handling('digest', () => {}), handling(' digest', () => {})];
    await expect(start(twins)).rejects.toThrow('both handle "digest"');
  });

  it('refuses a store with no index, which serves an app with no handler until it sets one', async () => {
    const store = Object.create(memoryStore(), { index: { value: undefined } });
    const refusal = { code: 'STORE_UNSUPPORTED', message: expect.stringContaining('has no index') };

    await expect(start([handling('digest', () => {})], { store })).rejects.toMatchObject(refusal);
    const schedules = await schedulesOf({ store });
    await expect(schedules.set('digest', 'a', { every: '1h' })).rejects.toMatchObject(refusal);
  });

  it('takes @WithoutOverlapping on a handler as the lock of each schedule', async () => {
    class Digests {
      @OnSchedule('digest')
      @WithoutOverlapping({ expiresAt: '5s' })
      send({ signal }) {
        return cluster.clock.sleep('1h', signal);
      }
    }
    const cluster = createCluster();
    const { app, heard } = await boot([Digests], { cluster });
    const lost = heard('LockLost');
    await app.get(StoredSchedules).setMany('digest', many(2, { cron: '0 12 * * *' }));

    await cluster.advance('36s');

    expect(lost.map(({ name }) => name).sort()).toEqual(['digest/tenant-0', 'digest/tenant-1']);
  });
});
