import type { Waiter } from '../../coordination/limits/limit.js';
import { ignore } from '../../support/contain.js';
import { hasKey, type JobNeeds, type Need } from '../needs.js';
import type { Ticket } from './tickets.js';

/** How many jobs of a line may go, and the need that allows the fewest. */
export interface Room {
  readonly count: number;
  readonly scarcest: Need;
}

/** Who asks for room. */
export interface Asker {
  /** The jobs of its line that will take their places first. */
  readonly ahead: readonly Ticket[];
  /** The jobs of its line whose bookings are its own. */
  readonly front: readonly Ticket[];
  readonly waiter?: Waiter;
}

/** Reads the limits of a job, and works out how many such jobs could start without passing others. */
export async function findRoom(needs: JobNeeds, asker: Asker): Promise<Room> {
  const counts = await Promise.all(needs.all.map((need) => roomAt(need, needs, asker)));
  return scarcestOf(needs.all, counts);
}

/** Whether anything outside a job's own line is waiting for one of its limits, or was promised it. */
export async function hasRivals(needs: JobNeeds): Promise<boolean> {
  const isWanted = async (need: Need): Promise<boolean> => {
    const { bookings, waiters } = need.limit;
    const [hasCallers] = await Promise.all([callersWant(need), bookings.refresh()]);
    return hasCallers || waiters.size > 0 || bookings.countOthers([]) > 0;
  };
  return (await Promise.all(needs.shared.map(isWanted))).includes(true);
}

/** Promises the first of `tickets` a place in each limit that other lines could promise too. */
export async function book(needs: JobNeeds, tickets: readonly Ticket[]): Promise<Room> {
  const scarce = needs.shared.filter((need) => need.limit.room(need) !== Infinity);
  if (scarce.length === 0) return { count: tickets.length, scarcest: needs.all[0]! };
  const names = namesOf(needs, tickets);
  const counts = await Promise.all(
    scarce.map((need) => need.limit.bookings.book(names, need.limit.room(need))),
  );
  const room = scarcestOf(scarce, counts);
  if (Math.max(...counts) > room.count) await cancelBookings(needs, tickets.slice(room.count));
  return room;
}

/** It never rejects, since a booking lapses by itself. */
export async function cancelBookings(needs: JobNeeds, tickets: readonly Ticket[]): Promise<void> {
  const names = namesOf(needs, tickets);
  await Promise.all(needs.shared.map(({ limit }) => limit.bookings.cancel(names).catch(ignore)));
}

async function roomAt(need: Need, needs: JobNeeds, asker: Asker): Promise<number> {
  const { limit } = need;
  if (!needs.shared.includes(need)) {
    await limit.refresh(need);
    return limit.room(need) - asker.ahead.length;
  }
  const reads = [callersWant(need), limit.bookings.refresh(), limit.refresh(need)];
  const [hasCallers] = await Promise.all(reads);
  // A caller's wait is limited and a job's is not, so callers go first.
  if (hasCallers) return 0;
  const booked = limit.bookings.countOthers(namesOf(needs, asker.front));
  const free = limit.room(need) - booked - asker.ahead.length;
  const place = placeOf(asker.waiter, limit.waiters, free);
  // Lines that wait for one limit take turns at it.
  return place >= free ? 0 : Math.max(Math.floor(free / Math.max(limit.waiters.size, 1)), 1);
}

function callersWant(need: Need): Promise<boolean> | false {
  return hasKey(need) && need.limit.hasCallers(need);
}

/** How many of `waiters` are before `waiter`, counting no further than `most`. */
function placeOf(waiter: Waiter | undefined, waiters: ReadonlySet<Waiter>, most: number): number {
  if (!waiter || !waiters.has(waiter)) return waiters.size;
  let place = 0;
  for (const other of waiters) if (other === waiter || ++place >= most) break;
  return place;
}

function scarcestOf(needs: readonly Need[], counts: readonly number[]): Room {
  const count = Math.min(...counts);
  return { count: Math.max(count, 0), scarcest: needs[counts.indexOf(count)]! };
}

// Queues that share a limit can have the same job ids.
function namesOf({ queue }: JobNeeds, tickets: readonly Ticket[]): string[] {
  return tickets.map((ticket) => `${queue} ${ticket}`);
}
