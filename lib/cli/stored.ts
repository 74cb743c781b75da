import { InvalidArgumentError, Option } from 'commander';
import type { StoredRow } from '../tasks/stored/stored-rows.js';
import { UnknownTaskError } from '../support/errors.js';
import { show } from '../support/text.js';
import type { CommandSpec, Invocation } from './commands.js';
import { requireReach } from './reach.js';
import { exportSchedules, importSchedules } from './stored-transfer.js';
import { drawTable, printable } from './table.js';

const HEAD = ['Id', 'Schedule', 'Zone', 'Next run (UTC)', 'Last run', 'Runs'];

const COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'list [handler]',
    description: "show a page of a handler's schedules or, with no handler, count them all",
    options: [
      new Option('--only <kind>', 'only those in trouble').choices(['failing', 'late']),
      new Option('--prefix <text>', 'only ids that start with this'),
      new Option('--after <id>', 'the page that follows this id'),
      new Option('--limit <rows>', 'the size of the page (default: 100)').argParser(readNumber),
      new Option('--json', 'print JSON instead of a table'),
    ],
    perform: (invocation) => (invocation.args.length > 0 ? listPage : listHandlers)(invocation),
  },
  {
    usage: 'show <handler> <id>',
    description: 'print one schedule and its history as JSON',
    perform: showOne,
  },
  { usage: 'delete <handler> <id>', description: 'delete one schedule', perform: deleteOne },
  {
    usage: 'export <file>',
    description: 'write the schedules to a new file, as JSON Lines',
    options: [new Option('--handler <name>', 'only those of this handler')],
    perform: exportSchedules,
  },
  {
    usage: 'import <file>',
    description: 'set the schedules of a file of JSON Lines',
    perform: importSchedules,
  },
];

/** The commands under `schedules`. */
export const STORED_COMMANDS: readonly CommandSpec[] = COMMANDS.map((spec) => ({
  ...spec,
  async perform(invocation) {
    // The first argument is no task's name.
    await requireReach({ ...invocation, name: undefined });
    return spec.perform(invocation);
  },
}));

async function listHandlers({
  schedules,
  scheduler,
  terminal,
  flags,
}: Invocation): Promise<boolean> {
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
  if (flags.json) terminal.print(JSON.stringify(rows, null, 2));
  else if (rows.length === 0) terminal.print('No schedules are stored.');
  else terminal.print(await drawTable(head, rows.map(Object.values<string | number>)));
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

async function showOne(invocation: Invocation): Promise<boolean> {
  const { schedules, terminal, args } = invocation;
  const [handler, id] = [await storedHandler(invocation), args[1]!];
  const history = await schedules.history(handler, id);
  terminal.print(JSON.stringify({ ...(await schedules.get(handler, id)), history }, null, 2));
  return true;
}

async function deleteOne(invocation: Invocation): Promise<boolean> {
  const { schedules, terminal, args } = invocation;
  const [handler, id] = [await storedHandler(invocation), args[1]!];
  if (!(await schedules.delete(handler, id))) {
    throw new UnknownTaskError(`"${handler}" has no schedule with the id ${show(id)}.`);
  }
  terminal.print(`Deleted ${show(id)} of "${handler}".`);
  return true;
}

function storedHandler({ scheduler, args }: Invocation): Promise<string> {
  return scheduler.handlers.catalog.find(args[0]!);
}

function cellsOf(row: StoredRow): (string | number)[] {
  const { id, schedule, timezone, nextRunAt, paused, running, lastRun, overdueSince, runs } = row;
  return [
    printable(id),
    schedule,
    timezone,
    `${nextRunAt?.slice(0, 19).replace('T', ' ') ?? 'never'}${paused ? ', paused' : ''}${row.scheduled || !nextRunAt ? '' : ', but no replica runs it'}`,
    [running ? 'running' : lastRun?.status, overdueSince && 'overdue'].filter(Boolean).join(', '),
    runs,
  ];
}

function readNumber(text: string): number {
  if (/^\s*\d[\d,_]*\s*$/.test(text)) return Number(text.replace(/[,_]/g, ''));
  throw new InvalidArgumentError('It must be a whole number.');
}
