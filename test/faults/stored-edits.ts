// The stored schedules of the simulation and the fault suite, and whoever keeps editing them.
import type { StoredContext, StoredSchedules } from '../../lib/index.js';

/** One version of a schedule: a timer, a period from some instant, or with neither a deletion. */
export interface Times {
  at?: number;
  periodMs?: number;
  startAt?: number;
}

export type StoredFact =
  /** A `set` or `delete`, which is repeated until it resolves. `storeTime` is by the store's clock. */
  | {
      type: 'edit';
      key: string;
      version: number;
      times: Times;
      step: 'asked' | 'done';
      storeTime: number;
    }
  /** A step in pausing one schedule or task, or with the key `*` all. No call that failed can land after `resumed`. */
  | { type: 'pause'; key: string; step: 'pausing' | 'paused' | 'resuming' | 'resumed' };

/** What the start of a stored schedule's run adds to that of any run. */
export interface StoredStart {
  version: number;
  scheduledAt: number;
  resumed: number;
}

/** What an editor needs of the simulation, or of a real process. */
export interface Surroundings {
  storeTime(): number;
  between(lowest: number, highest: number): number;
  sleep(delayMs: number): Promise<void>;
  record(fact: StoredFact): void;
  isOver(): boolean;
  /** Resolves to whether it was carried out. If not, it first waits until it no longer can be. */
  order(carryOut: (schedules: StoredSchedules) => Promise<unknown>): Promise<boolean>;
}

/** Each has a rule for overlap as its name. */
export const HANDLERS = ['skip', 'queue', 'replace'] as const;

const IDS_OF_EACH = 2;
const PERIODS_MS = [1000, 2000, 5000];

/** The key in the history of a task, or with an `id` of a stored schedule. */
export const keyOf = ({ name, id }: { name: string; id?: string }) =>
  id === undefined ? name : `${name}/${id}`;

export function startOf(context: StoredContext<number>) {
  const { data: version, scheduledAt, resumed, fencingToken: token } = context;
  return { key: keyOf(context), token, stored: { version, scheduledAt: +scheduledAt, resumed } };
}

/** Edits each of a few schedules about as often as it runs, and sets timers that it then leaves alone. */
export async function editSchedules(world: Surroundings): Promise<void> {
  const editors = HANDLERS.flatMap((handler) => [
    ...Array.from({ length: IDS_OF_EACH }, (_, n) => keepEditing(world, handler, `tenant-${n}`)),
    keepSettingTimers(world, handler),
  ]);
  await Promise.all(editors);
}

async function keepEditing(world: Surroundings, name: string, id: string): Promise<void> {
  let times: Times = {};
  for (let version = 1; !world.isOver(); version++) {
    // One edit in five changes only the data.
    if (world.between(1, 5) > 1) times = drawTimes(world);
    await edit(world, { name, id }, version, times);
    if ((times.at ?? times.periodMs) && world.between(1, 5) === 1) {
      await pauseAWhile(world, name, id);
    }
    await world.sleep(nextPauseMs(world, times));
  }
}

async function pauseAWhile(world: Surroundings, name: string, id: string): Promise<void> {
  const key = keyOf({ name, id });
  world.record({ type: 'pause', key, step: 'pausing' });
  const isPaused = await world.order((schedules) => schedules.pause(name, id));
  if (isPaused) world.record({ type: 'pause', key, step: 'paused' });
  await world.sleep(world.between(0, 4000));
  world.record({ type: 'pause', key, step: 'resuming' });
  while (!(await world.order((schedules) => schedules.resume(name, id).catch(unlessLost))));
  world.record({ type: 'pause', key, step: 'resumed' });
}

async function keepSettingTimers(world: Surroundings, name: string): Promise<void> {
  for (let count = 0; !world.isOver(); count++) {
    const at = world.storeTime() + world.between(0, 5000);
    await edit(world, { name, id: `timer-${count}` }, 1, { at });
    await world.sleep(world.between(0, 6000));
  }
}

/** A store that loses its data takes the schedule along. */
function unlessLost(error: { code?: string }): void {
  if (error.code !== 'UNKNOWN_TASK') throw error;
}

function drawTimes({ between, storeTime }: Surroundings): Times {
  const kind = between(1, 5);
  if (kind === 1) return {};
  if (kind <= 3) return { at: storeTime() + between(-3000, 4000) };
  return { periodMs: PERIODS_MS[between(0, 2)], startAt: storeTime() - between(0, 5000) };
}

/** Every other edit comes within moments of an occurrence, so that it races the claim. */
function nextPauseMs({ between, storeTime }: Surroundings, { at, periodMs, startAt }: Times) {
  const now = storeTime();
  const dueAt = periodMs ? now + periodMs - ((now - startAt!) % periodMs) : (at ?? now);
  return between(0, 1) ? Math.max(dueAt - now + between(-20, 20), 0) : between(0, 10_000);
}

async function edit(
  world: Surroundings,
  subject: { name: string; id: string },
  version: number,
  times: Times,
) {
  const { name, id } = subject;
  const { at, periodMs, startAt } = times;
  const note = (step: 'asked' | 'done') =>
    world.record({
      type: 'edit',
      key: keyOf(subject),
      version,
      times,
      step,
      storeTime: world.storeTime(),
    });
  const spec = at
    ? { at: new Date(at) }
    : periodMs && { every: `${periodMs}ms`, startAt: new Date(startAt!) };
  const carryOut = (schedules: StoredSchedules) =>
    spec ? schedules.set(name, id, { ...spec, data: version }) : schedules.delete(name, id);
  note('asked');
  while (!(await world.order(carryOut)));
  note('done');
}
