// An app with tasks of every kind, on any release of the library. It makes the fixtures and opens them.
import { Test } from '@nestjs/testing';
import type { HistoryRow } from '../../lib/index.js';
import { FakeClock } from '../../lib/testing/fake-clock.js';

/** What a store holds at the time `now`. */
export interface StoreData {
  now: number;
  records: Record<string, { value: string; expiresAt: number }>;
  collections: Record<string, Record<string, { value: string; score: number }>>;
}

export type Release = '0.1' | '0.2';

const START = Date.parse('2027-03-01T11:59:30Z');
const nothing = () => {};
const never = () => new Promise(nothing);
const fail = () => Promise.reject(new Error('card declined'));

/** A record knows its schedule by a key. If that changed, the task would lose its place. */
const FREQUENCIES = [
  (task) => task.hourly(),
  (task) => task.every('90m'),
  (task) => task.every('1h'),
  (task) => task.cron('15 10 */2 * * *'),
  (task) => task.cron('0 9-17 * * MON-FRI'),
  (task) => task.cron('@hourly'),
  (task) => task.twiceDailyAt(13, 15, 5).weekdays(),
  (task) => task.hourlyAt(20).timezone('Europe/Berlin'),
  (task) => task.hourly().timezone('Asia/Calcutta'),
  (task) => task.hourly().timezone('Asia/Kolkata'),
  (task) => task.hourly().timezone('Etc/UTC'),
  (task) => task.hourly().between('8:00', '16:30'),
  (task) => task.hourly().unlessBetween('23:00', '13:30'),
  (task) => task.hourly().days([1, 3]),
];

const SCHEDULES = {
  weekdays: { cron: '0 14 * * 1-5', timezone: 'Europe/Berlin', data: { plan: 'Größe/7' } },
  // Summer time has begun in Sydney since its start, which a fixed period takes no notice of.
  fortnightly: { every: '14d', startAt: '2026-09-15 0:30', timezone: 'Australia/Sydney' },
  limited: { every: '10m', limit: 2 },
  ended: { every: '10m', endAt: '2027-03-01 12:15' },
  paused: { every: '10m' },
  failing: { cron: '5 * * * *' },
  'timer that ran': { at: '2027-03-01 12:05' },
  'timer that waits': { at: '2027-03-01 13:00', data: [1, 2] },
  'timer that is cut short': { at: '2027-03-01 12:55' },
};

/** Before the upgrade some runs hang, so that they are under way when their process dies. */
function providersOf(library, release: Release, clock: FakeClock, isUpgraded: boolean, note) {
  const hang = isUpgraded ? nothing : never;
  const minuteOf = ({ scheduledAt }) => scheduledAt.getUTCMinutes();
  const OUTCOMES = {
    0: ({ write }) => write('sent 3\n'),
    1: fail,
    2: () => clock.sleep('90s'),
    4: hang,
  };
  const inSteps = async (context) => {
    if (!isUpgraded) await context.saveCheckpoint({ customer: 41 }).then(never);
  };

  function define(schedule) {
    const call = (name, run: (context) => unknown = nothing) =>
      schedule.call(name, (context) => (note(context), run(context)));

    call('every-outcome', (context) => OUTCOMES[minuteOf(context)]?.(context))
      .cron('0-11,21,22 12 * * *')
      .skip((context) => minuteOf(context) === 11)
      .storeOutput();
    call('long-history').everyMinute();
    call('failing', fail).hourly().overdueAfter('5m');
    call('paused').everyMinute();
    call('dies', hang).dailyAt('12:55');
    call('dies-in-parallel', hang).dailyAt('12:55').allowOverlapping();
    call('dies-everywhere', hang).dailyAt('12:55').onEveryServer();
    call('parallel').cron('1,30 12,17 * * *').allowOverlapping();
    call('everywhere').cron('1,30 12,17 * * *').onEveryServer();
    FREQUENCIES.forEach((set, n) => set(call(`frequency-${n}`)).catchUp('all', { within: '1d' }));
    if (release === '0.1') return;
    call('resumable', inSteps).hourlyAt(55).resumable();
    call('resumable-in-parallel', inSteps).hourlyAt(55).allowOverlapping().resumable();
    call('queues', hang).cron('50,55 12 * * *').whenOverlapping('queue');
    call('backfilled', () => clock.sleep('1m')).dailyAt('3:00');
  }

  class Tasks {
    @library.DefineSchedule()
    define(schedule) {
      define(schedule);
    }
  }
  if (release === '0.1') return [Tasks];

  class Digests {
    @library.OnSchedule('digest', (handler) => handler.catchUp('latest', { within: '1d' }))
    async send(context) {
      note(context);
      if (context.id === 'failing') await fail();
      if (context.id === 'timer that is cut short') await inSteps(context);
    }
  }
  return [Tasks, Digests];
}

/** A memory store that starts with `data`, and can tell what it holds. */
async function storeWith(library, clock: FakeClock, data: StoreData) {
  const memory = library.memoryStore({ clock });
  const { records, collections } = structuredClone(data);
  const write = async (key, value, ttlMs) => {
    records[key] = { value, expiresAt: clock.now() + ttlMs };
    await memory.write(key, value, ttlMs);
  };
  for (const [key, { value, expiresAt }] of Object.entries(records)) {
    await write(key, value, expiresAt - clock.now());
  }
  for (const [name, entries] of Object.entries(collections)) {
    for (const id in entries) await memory.index.swap(name, id, undefined, entries[id]);
  }

  const methods = {
    read: (keys) => memory.read(keys),
    write,
    async swap(key, expected, value, ttlMs) {
      const reply = await memory.swap(key, expected, value, ttlMs);
      if (reply.swapped) records[key] = { value, expiresAt: clock.now() + ttlMs };
      return reply;
    },
  };
  const indexMethods = {
    ...Object.fromEntries(
      ['read', 'scan', 'list', 'count'].map((name) => [
        name,
        (...args) => memory.index[name](...args),
      ]),
    ),
    async swap(name, id, expected, next) {
      const reply = await memory.index.swap(name, id, expected, next);
      if (reply.swapped) collections[name] = { ...collections[name], [id]: next };
      return reply;
    },
  };

  /** One process's way to the store, which is cut when it is killed. */
  function link() {
    let isCut = false;
    const linked = (calls: object) =>
      Object.fromEntries(
        Object.entries(calls).map(([name, call]) => [
          name,
          (...args) => (isCut ? never() : call(...args)),
        ]),
      );
    const store = {
      name: 'fixture',
      scope: 'cluster',
      ...linked(methods),
      index: linked(indexMethods),
    };
    return { store, cut: () => (isCut = true) };
  }

  function dump(): StoreData {
    const now = clock.now();
    const live = Object.entries(records).filter(([, { expiresAt }]) => expiresAt > now);
    return asJson({ now, records: Object.fromEntries(live.sort()), collections });
  }
  return { link, dump };
}

const asJson = (value) => JSON.parse(JSON.stringify(value));

async function fleetOn(library, release: Release, data: StoreData, isUpgraded: boolean) {
  const clock = new FakeClock(data.now);
  const { link, dump } = await storeWith(library, clock, data);
  const [runs, errors] = [[] as object[], [] as object[]];
  const note = ({ name, id, scheduledAt, data, resumed, checkpoint, fencingToken }) =>
    runs.push({ name, id, scheduledAt, data, resumed, checkpoint, fencingToken });

  async function boot(enabled = true) {
    const { store, cut } = link();
    const onError = (error, { name }) => errors.push({ name, code: error.code ?? error.message });
    const options = {
      clock,
      store,
      onError,
      enabled,
      namespace: 'shop',
      timezone: 'UTC',
      environment: 'production',
    };
    const app = await Test.createTestingModule({
      imports: [library.SchedulingModule.forRoot(options)],
      providers: providersOf(library, release, clock, isUpgraded, note),
    })
      .setLogger({ log: nothing, warn: nothing, error: nothing })
      .compile();
    await app.init();
    await clock.advance('0s');
    const schedules = release === '0.1' ? undefined : app.get(library.StoredSchedules);
    const [registry, locks] = [app.get(library.ScheduleRegistry), app.get(library.LockService)];
    return { registry, locks, schedules, kill: cut, close: () => app.close() };
  }
  const until = (time: string) =>
    clock.advance(`${Date.parse(`2027-03-01T${time}Z`) - clock.now()}ms`);
  return { clock, boot, until, dump, runs, errors };
}

/** An hour of the app's life, which ends with its process killed in the midst of its work. */
export async function liveAnHour(library, release: Release): Promise<StoreData> {
  const empty = { now: START, records: {}, collections: {} };
  const { boot, until, dump } = await fleetOn(library, release, empty, false);
  const first = await boot();
  await until('12:04:05');
  first.kill();
  await until('12:09:30');

  const { registry, locks, schedules, kill } = await boot();
  for (const [id, spec] of Object.entries(SCHEDULES)) await schedules?.set('digest', id, spec);
  await until('12:20:30');
  await registry.run('every-outcome');
  for (const name of ['every-outcome', 'paused']) await registry.pause(name);
  await schedules?.pause('digest', 'paused');
  await until('12:56:30');
  await registry.backfill?.('backfilled', {
    from: new Date('2027-02-01'),
    to: new Date('2027-02-06'),
  });
  await until('12:59:00');
  await locks.acquire('ledger');
  await registry.enterMaintenance();
  await registry.pauseAll();
  await until('12:59:01');
  kill();
  return dump();
}

/** What the library makes of `data`: first what it shows, and then what it runs after some downtime. */
export async function open(library, release: Release, data: StoreData) {
  const { clock, boot, until, runs, errors } = await fleetOn(library, release, data, true);
  const observer = await boot(false);
  const { paused, inMaintenance } = await observer.registry.get('failing');
  const isLockHeld = (await observer.locks.acquire('ledger')) === undefined;
  await observer.registry.leaveMaintenance();
  await observer.registry.resumeAll();
  const shown = await showAll(observer);
  await observer.close();

  clock.stall('4h');
  const replica = await boot();
  await until('17:03:30');
  const { fencingToken: lockToken } = await replica.locks.acquire('ledger');
  const { histories } = await showAll(replica);
  const laterOutcomes = Object.entries<HistoryRow[]>(histories).map(([name, rows]) => [
    name,
    // 0.1 did not count what a paused task skipped while no replica was up.
    ...rows.map(
      ({ scheduledAt, status, reason, count = 1 }) =>
        `${scheduledAt} ${reason ?? status} ${reason === 'paused' ? 'some' : count}`,
    ),
  ]);
  await replica.close();
  return asJson({
    ...shown,
    switches: { paused, inMaintenance },
    isLockHeld,
    lockToken,
    runs,
    errors,
    laterOutcomes,
  });
}

async function showAll({ registry, schedules }) {
  const [rows, histories] = [{}, {}];
  for (const row of await registry.list()) {
    rows[row.name] = row;
    histories[row.name] = await registry.history(row.name);
  }
  for (const row of (await schedules?.list('digest'))?.rows ?? []) {
    rows[`digest/${row.id}`] = row;
    histories[`digest/${row.id}`] = await schedules.history('digest', row.id);
  }
  return { rows, histories };
}
