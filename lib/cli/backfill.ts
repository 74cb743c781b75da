import { readZone } from '../calendar/zone.js';
import type { BackfillRange } from '../tasks/registry/backfill.js';
import type { BackfillRow, TaskRow } from '../tasks/registry/row-types.js';
import { taskRows } from '../tasks/registry/task-rows.js';
import type { Task } from '../tasks/task.js';
import { sleep } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type { Flags, Invocation } from './invocation.js';
import { formatInZone, rangeOver, readPeriod } from '../calendar/typed-dates.js';
import { ProgressDisplay } from './progress.js';
import { requireReach } from './reach.js';

const POLL_MS = SECOND / 2;

/** Requests, follows or cancels a backfill. The app's replicas run it, and never this process. */
export async function backfill(invocation: Invocation): Promise<boolean> {
  const { registry, scheduler, terminal, flags } = invocation;
  await requireReach(invocation);
  // A task's zone is that of the schedule in force, which another replica may have declared.
  const task = scheduler.find(invocation.name!, await scheduler.refresh());
  if (flags.cancel) return cancel(invocation, task);

  const isRequest = flags.from !== undefined || flags.to !== undefined;
  const row = isRequest
    ? await registry.backfill(task.name, rangeOf(task, flags))
    : latestBackfill(await registry.get(task.name));
  terminal.print(describeRange(task, row));
  if (!flags.detach) return follow(invocation, task, row);
  terminal.print(isUnfinished(row) ? howToGoOn(task) : describeEnd(row));
  return true;
}

export function isUnfinished({ status }: BackfillRow): boolean {
  return status === 'waiting' || status === 'running';
}

export function describeProgress({ done, total, failed, skipped }: BackfillRow): string {
  const parts = [
    `${done} of ${total} done`,
    failed && `${failed} failed`,
    skipped && `${skipped} skipped`,
  ];
  return parts.filter(Boolean).join(', ');
}

async function cancel({ registry, terminal }: Invocation, { name }: Task): Promise<boolean> {
  terminal.print(
    (await registry.cancelBackfill(name))
      ? `Cancelled the backfill of "${name}". A run under way goes on.`
      : `"${name}" has no backfill with anything left to start.`,
  );
  return true;
}

function rangeOf({ calendar, cluster }: Task, { from, to = 'now' }: Flags): BackfillRange {
  if (from === undefined) throw usageError('--to needs --from, to say where the range begins.');
  const [zone, now] = [readZone(calendar.timezone), Math.floor(cluster.session.now())];
  return rangeOver(readPeriod('--from', from, zone, now), readPeriod('--to', to, zone, now), now);
}

function latestBackfill({ name, backfills, storeError }: TaskRow): BackfillRow {
  if (storeError) throw new SchedulingError('STORE_UNAVAILABLE', storeError);
  const row = backfills.find(isUnfinished) ?? backfills.at(-1);
  if (row) return row;
  throw usageError(`"${name}" has no backfill to show. Start one with --from and --to.`);
}

/** Shows the progress until the backfill ends or a signal closes the app. */
async function follow(invocation: Invocation, task: Task, first: BackfillRow): Promise<boolean> {
  const { scheduler, terminal } = invocation;
  const { clock, workload } = task.runtime;
  const display = new ProgressDisplay(terminal, clock);
  let row = first;
  // The process may end before a read that is under way does.
  const leave = (): void =>
    terminal.print(`Stopped watching at ${describeProgress(row)}. ${howToGoOn(task)}`);
  workload.stopping.addEventListener('abort', leave);

  while (isUnfinished(row)) {
    // Unlike the registry, this still finds the task while all its replicas are down.
    const state = (await taskRows([task], await scheduler.refresh()))[0]!;
    if (workload.isStopping) return false;
    if (!state.storeError) row = state.backfills.find(({ id }) => id === first.id) ?? lose(task);
    if (!isUnfinished(row)) break;
    display.update(row.done / row.total, describeProgress(row), obstacleOf(state, row));
    await sleep(clock, POLL_MS, workload.stopping);
    if (workload.isStopping) return false;
  }
  workload.stopping.removeEventListener('abort', leave);
  terminal.print(describeEnd(row));
  return row.status === 'finished' && row.failed === 0;
}

/** Why the backfill makes no progress, if there is a reason. */
function obstacleOf(state: TaskRow, { id }: BackfillRow): string | undefined {
  if (state.storeError) return 'the store is unavailable';
  if (state.paused) return 'the task is paused';
  if (state.inMaintenance) return 'maintenance mode is on';
  if (!state.scheduled) return 'no live replica runs the task';
  return state.backfills.find(isUnfinished)?.id === id
    ? undefined
    : 'an earlier backfill goes first';
}

function describeRange({ name, calendar }: Task, { total, from, to }: BackfillRow): string {
  const zone = readZone(calendar.timezone);
  const [first, last] = [from, to].map((at) => formatInZone(Date.parse(at), zone));
  const range =
    total === 1 ? `1 occurrence, at ${first}` : `${total} occurrences, from ${first} to ${last}`;
  return `Backfill of "${name}": ${range} (${zone.name}).`;
}

function describeEnd(row: BackfillRow): string {
  return `${row.status === 'cancelled' ? 'Cancelled' : 'Finished'}: ${describeProgress(row)}.`;
}

function howToGoOn({ name }: Task): string {
  const command = `nestjs-scheduling backfill ${forShell(name)}`;
  return `The backfill goes on.\n  To watch it:  ${command}\n  To cancel it: ${command} --cancel`;
}

function forShell(word: string): string {
  return /^[\w.:@/-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

function lose({ name }: Task): never {
  throw usageError(
    `The backfill is no longer in the store: it has ended and later ones have taken its place, ` +
      `or the store has lost its data. The history of "${name}" tells what ran.`,
  );
}

function usageError(message: string): SchedulingError {
  return new SchedulingError('INVALID_OPTION', message);
}
