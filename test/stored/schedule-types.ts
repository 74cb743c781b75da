// Only compiled, by types.test.ts.
import {
  OnSchedule,
  type Outbox,
  type OutboxTransaction,
  type ScheduleSpec,
  scheduleType,
  type StoredContext,
  type StoredSchedules,
} from '../../lib/index.js';

const Reminder = scheduleType<{ email: string }>('reminder');
const Ping = scheduleType('ping');
const [at, data] = ['2027-03-01', { email: 'a@example.com' }];

export class Handlers {
  @OnSchedule(Reminder, (s) => s.when((one) => one.data.email !== ''))
  fits(_context: StoredContext<{ email: string }, { page: number }>) {}

  @OnSchedule(Reminder)
  takesLess(_context: { id: string }) {}

  @OnSchedule(Ping)
  takesNothing() {}

  @OnSchedule('plain')
  isTrusted(_context: StoredContext<{ plan: string }>) {}

  // @ts-expect-error The data has no plan.
  @OnSchedule(Reminder)
  takesOtherData(_context: StoredContext<{ plan: string }>) {}

  // @ts-expect-error The data has no plan.
  @OnSchedule(Reminder)
  takesMore(_context: StoredContext<{ email: string; plan: string }>) {}

  // @ts-expect-error The data has no plan.
  @OnSchedule(Reminder, (s) => s.when((one) => one.data.plan))
  filtersOtherData() {}
}

export async function typed(schedules: StoredSchedules, outbox: Outbox, tx: OutboxTransaction) {
  const row = await schedules.set(Reminder, 1, { at, data });
  await schedules.set(Reminder, 1, { ...row, at: '2027-04-01' });
  await schedules.setMany(Reminder, (await schedules.list(Reminder)).rows);
  await schedules.set(Ping, 1, { at });
  await schedules.deleteMany({ handler: Reminder, id: 1 });
  await outbox.setSchedule(tx, Reminder, 1, { at, data });
  (await schedules.get(Reminder, 1))?.data?.email satisfies string | undefined;

  // @ts-expect-error The data is missing.
  await schedules.set(Reminder, 1, { at });
  // @ts-expect-error The field is misspelt.
  await schedules.set(Reminder, 1, { at, data: { emial: '' } });
  // @ts-expect-error The field has another type.
  await schedules.setMany(Reminder, [{ id: 1, at, data: { email: 1 } }]);
  // @ts-expect-error This handler takes no data.
  await schedules.set(Ping, 1, { at, data });
  // @ts-expect-error The row is another handler's.
  await schedules.set(Ping, 1, row);
  // @ts-expect-error The handler has other data.
  await schedules.get<{ plan: string }>(Reminder, 1);
  // @ts-expect-error The field has another type.
  await outbox.setSchedule(tx, Reminder, 1, { at, data: { email: 1 } });
}

export async function plain<Data>(schedules: StoredSchedules, spec: ScheduleSpec<Data>) {
  await schedules.set('plain', 1, spec);
  await schedules.set('plain', 1, { at });
  await schedules.set<number>('plain', 1, { at, data: 1 });
  (await schedules.get<number>('plain', 1))?.data satisfies number | null | undefined;
}
