import type { Zone } from '../calendar/zone-offsets.js';
import { formatDuration } from '../support/duration.js';
import { counted } from '../support/text.js';
import { hasScheduler } from '../tasks/registry/replica-rows.js';
import type { ReplicaRow } from '../tasks/registry/row-types.js';
import { describeProgress } from './backfill.js';
import type { Invocation } from './invocation.js';
import { reportStoreErrors } from './list.js';
import { requireReach } from './reach.js';
import { type Cell, drawTable, lines, printable, printRows, timeIn, zoneOf } from './table.js';

// The commands that show what the app's other processes are doing.

export async function replicas(invocation: Invocation): Promise<boolean> {
  const { registry, scheduler, terminal, flags } = invocation;
  const zone = zoneOf(flags);
  await requireReach(invocation);
  const rows = await registry.replicas();
  const head = ['Replica', 'State', `Since (${zone.name})`, 'Tasks', 'Running'];
  await printRows(invocation, rows, 'No replica is alive.', async () => {
    const cells = rows.map((row) => replicaCells(row, zone, nowOf(invocation)));
    const disagreements = rows.flatMap(({ host, pid, disagreements: all }) =>
      all.map(({ message }) => `${host} (pid ${pid}): ${message}`),
    );
    return lines(await drawTable(head, cells), ...disagreements);
  });
  if (!hasScheduler(scheduler.clusters)) terminal.warn('warning: Nothing is scheduling.');
  return true;
}

export async function backfills(invocation: Invocation): Promise<boolean> {
  const zone = zoneOf(invocation.flags);
  await requireReach(invocation);
  const tasks = await invocation.registry.list();
  if (reportStoreErrors(invocation, tasks)) return false;
  const rows = tasks.flatMap(({ name, backfills: all }) => all.map((row) => ({ name, ...row })));
  const head = ['Task', `From (${zone.name})`, 'To', 'Status', 'Progress'];
  const cells = rows.map((row) => {
    const range = [timeIn(zone, row.from), timeIn(zone, row.to)];
    return [row.name, ...range, row.status, describeProgress(row)];
  });
  await printRows(invocation, rows, 'No task has a backfill.', () => drawTable(head, cells));
  return true;
}

function replicaCells(row: ReplicaRow, zone: Zone, now: number): Cell[] {
  const runs = row.running.map(({ name, id, startedAt }) => {
    const title = id === undefined ? name : `${name}/${printable(id)}`;
    return `${title}, for ${timeBetween(Date.parse(startedAt), now)}`;
  });
  const unlisted = row.runningCount - runs.length;
  return [
    lines(row.host, `pid ${row.pid}`),
    lines(row.status, row.role === 'crontab' && 'from the crontab', row.environment),
    timeIn(zone, row.startedAt),
    row.tasks.length,
    lines(
      ...runs,
      unlisted > 0 && `and ${unlisted} more`,
      row.activeJobs > 0 && counted(row.activeJobs, 'queue job'),
    ),
  ];
}

function timeBetween(from: number, to: number): string {
  return formatDuration(Math.max(Math.round(to - from), 0));
}

function nowOf({ scheduler }: Invocation): number {
  return scheduler.runtime.backend().session.now();
}
