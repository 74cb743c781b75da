import type { StoredRow } from '../tasks/stored/stored-rows.js';
import { UnknownTaskError } from '../support/errors.js';
import { counted, show } from '../support/text.js';
import type { Invocation } from './invocation.js';
import { describeStatus } from './list.js';
import { type Cell, drawTable, printable, printRows, zoneOf } from './table.js';

const HEAD = ['Id', 'Schedule', 'Zone', 'Next run (UTC)', 'Status', 'Runs'];

export function listSchedules(invocation: Invocation): Promise<boolean> {
  return invocation.args.length > 0 ? listPage(invocation) : listHandlers(invocation);
}

async function listHandlers(invocation: Invocation): Promise<boolean> {
  const { schedules, scheduler, terminal, flags } = invocation;
  const { only, prefix, after, limit } = flags;
  if ((only ?? prefix ?? after ?? limit) !== undefined) {
    terminal.warn(
      'error: Name the handler whose schedules you want. Without options, this lists them.',
    );
    return false;
  }
  const rows = [];
  for (const handler of await scheduler.handlers.catalog.names()) {
    const [count, failing, late] = await Promise.all([
      schedules.count(handler),
      schedules.count(handler, { only: 'failing' }),
      schedules.count(handler, { only: 'late' }),
    ]);
    rows.push({ handler, count, failing, late });
  }
  const head = ['Handler', 'Schedules', 'Failing', 'Late'];
  const cells = rows.map(Object.values<Cell>);
  await printRows(invocation, rows, 'No schedules are stored.', () => drawTable(head, cells));
  return true;
}

async function listPage(invocation: Invocation): Promise<boolean> {
  const { schedules, terminal, flags } = invocation;
  const { only, prefix, after, limit, json } = flags;
  const page = await schedules.list(await storedHandler(invocation), {
    only,
    prefix,
    after,
    limit,
  });
  if (json) terminal.print(JSON.stringify(page, null, 2));
  else if (page.rows.length === 0) terminal.print('No schedules match.');
  else terminal.print(await drawTable(HEAD, page.rows.map(cellsOf)));
  if (page.next && !json) terminal.print(`There are more: add --after ${show(page.next)}.`);
  return true;
}

export async function showSchedule(invocation: Invocation): Promise<boolean> {
  const { schedules, terminal, args } = invocation;
  const [handler, id] = [await storedHandler(invocation), args[1]!];
  const history = await schedules.history(handler, id);
  terminal.print(JSON.stringify({ ...(await schedules.get(handler, id)), history }, null, 2));
  return true;
}

export async function deleteSchedule(invocation: Invocation): Promise<boolean> {
  const { schedules, terminal, args } = invocation;
  const [handler, id] = [await storedHandler(invocation), args[1]!];
  if (!(await schedules.delete(handler, id))) {
    throw new UnknownTaskError(`"${handler}" has no schedule with the id ${show(id)}.`);
  }
  terminal.print(`Deleted ${show(id)} of "${handler}".`);
  return true;
}

/** Without `--yes` it shows what it would delete, and goes on only if a person agrees. */
export async function deleteSchedules(invocation: Invocation): Promise<boolean> {
  const { schedules, scheduler, terminal, flags } = invocation;
  const { catalog } = scheduler.handlers;
  const handler = flags.handler === undefined ? undefined : await catalog.find(flags.handler);
  const options = { handler, id: flags.id, prefix: flags.prefix };
  if (!(flags.id ?? flags.prefix)) {
    terminal.warn('error: Say what to delete, with --id or a --prefix that is not empty.');
    return false;
  }
  if (!flags.yes) {
    const matches = await describeMatches(invocation, handler ? [handler] : await catalog.names());
    terminal.print(matches.join('\n') || 'No schedules match.');
    if (matches.length === 0) return true;
    if (!(await terminal.confirm('Delete these for good?'))) {
      terminal.warn('Nothing was deleted. To delete without being asked, add --yes.');
      return false;
    }
  }
  terminal.print(`Deleted ${counted(await schedules.deleteMany(options), 'schedule')}.`);
  return true;
}

/** The first few ids under each handler that has any. */
async function describeMatches(
  { schedules, flags: { id, prefix } }: Invocation,
  handlers: readonly string[],
): Promise<string[]> {
  const lines: string[] = [];
  for (const handler of handlers) {
    const { rows, next } = await schedules.list(handler, { prefix: id ?? prefix, limit: 10 });
    const ids = rows.map((row) => row.id).filter((found) => found === (id ?? found));
    const more = next && id === undefined ? ' and more' : '';
    if (ids.length > 0) lines.push(`${handler}: ${ids.map(show).join(', ')}${more}`);
  }
  return lines;
}

function storedHandler({ scheduler, args }: Invocation): Promise<string> {
  return scheduler.handlers.catalog.find(args[0]!);
}

function cellsOf(row: StoredRow): Cell[] {
  const { id, schedule, timezone, runs } = row;
  return [
    printable(id),
    row.storeError === undefined ? schedule : printable(row.storeError),
    timezone,
    nextRunOf(row),
    describeStatus(row, zoneOf({})),
    runs,
  ];
}

function nextRunOf({ nextRunAt, paused, scheduled }: StoredRow): string {
  const parts = [
    nextRunAt?.slice(0, 19).replace('T', ' ') ?? 'never',
    paused && 'paused',
    nextRunAt && !scheduled && 'but no replica runs it',
  ];
  return parts.filter(Boolean).join(', ');
}
