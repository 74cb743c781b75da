import type { OutboxTable, SetAsideRow } from '../outbox/table.js';
import { formatDuration } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { counted, shorten, show } from '../support/text.js';
import type { Invocation } from './invocation.js';
import { drawTable, lines, printable } from './table.js';

const BACKLOG_HEAD = ['Target', 'Waiting', 'Longest wait', 'Set aside'];
const SET_ASIDE_HEAD = ['Id', 'Target', 'Dispatched (UTC)', 'Dispatch', 'Why it was refused'];

export async function listOutbox(invocation: Invocation): Promise<boolean> {
  const { terminal, flags } = invocation;
  const table = await tableOf(invocation);
  const backlog = (await table.backlog())!;
  const after = flags.after === undefined ? 0 : readId(flags.after);
  const setAside = (await table.readSetAside({ after })).map(({ calledAt, ...row }) => ({
    ...row,
    dispatchedAt: new Date(calledAt).toISOString(),
  }));
  const backlogCells = backlog.map(({ target, waiting, longestWaitMs, setAside }) => {
    return [printable(target), waiting, waiting > 0 ? formatDuration(longestWaitMs) : '', setAside];
  });
  const setAsideCells = setAside.map(({ id, target, dispatchedAt, payload, error }) => {
    const when = dispatchedAt.slice(0, 19).replace('T', ' ');
    return [id, ...[target, when, titleOf(payload), shorten(error)].map(printable)];
  });
  const hasMore = backlog.reduce((sum, row) => sum + row.setAside, 0) > setAside.length;

  if (flags.json) terminal.print(JSON.stringify({ backlog, setAside }, null, 2));
  else if (backlog.length === 0) terminal.print('The outbox is empty.');
  else {
    const last = setAside.at(-1);
    terminal.print(
      lines(
        await drawTable(BACKLOG_HEAD, backlogCells),
        last && (await drawTable(SET_ASIDE_HEAD, setAsideCells)),
        last && hasMore && `For the next page, add --after ${last.id}.`,
      ),
    );
  }
  return true;
}

export async function retryOutbox(invocation: Invocation): Promise<boolean> {
  const table = await tableOf(invocation);
  const count = await forEachChosen(invocation, table, (row) => table.retry(row));
  invocation.terminal.print(`Put back ${counted(count, 'row')} for the app to hand over.`);
  return true;
}

export async function discardOutbox(invocation: Invocation): Promise<boolean> {
  const { args, flags, terminal } = invocation;
  const table = await tableOf(invocation);
  if (flags.target !== undefined && args.length > 0) {
    throw mistake('Give ids or --target, not both.');
  }
  const count =
    flags.target === undefined
      ? await forEachChosen(invocation, table, (row) => table.discard(row))
      : await discardWaiting(table, flags.target.trim());
  terminal.print(`Discarded ${counted(count, 'row')}.`);
  return true;
}

async function discardWaiting(table: OutboxTable, target: string): Promise<number> {
  let count = 0;
  for (let rows; (rows = await table.read(target)).length > 0; count += rows.length) {
    await table.delete(target, rows);
  }
  if (count === 0) throw mistake(`Nothing waits for ${show(target)}. See "outbox list".`);
  return count;
}

/** Acts on the rows that the command line names, unless one of them is not set aside. */
async function forEachChosen(
  { args, flags }: Invocation,
  table: OutboxTable,
  act: (row: SetAsideRow) => Promise<void>,
): Promise<number> {
  const ids = args.flatMap((arg) => arg.split(',').filter(Boolean)).map(readId);
  if (Boolean(flags.all) === ids.length > 0) {
    throw mistake('Give ids from "outbox list", or --all.');
  }
  const chosen = new Map<number, SetAsideRow>();
  for (let page, after = 0; (page = await table.readSetAside({ after, ids })).length > 0;) {
    for (const row of page) chosen.set((after = row.id), { ...row, payload: '' });
  }
  const missing = ids.find((id) => !chosen.has(id));
  if (missing !== undefined) throw mistake(`No dispatch with the id ${missing} is set aside.`);
  for (const row of chosen.values()) await act(row);
  return chosen.size;
}

async function tableOf({ outbox }: Invocation): Promise<OutboxTable> {
  if (await outbox?.exists()) return outbox!;
  throw mistake('The app has no outbox.');
}

function readId(text: string): number {
  if (/^\s*\d{1,15}\s*$/.test(text)) return Number(text);
  throw mistake(`An id is a whole number from "outbox list", not ${show(text)}.`);
}

/** The job's name, or the schedule. A payload that cannot be read is one reason to be set aside. */
function titleOf(payload: string): string {
  try {
    const { name, handler, scheduleId } = JSON.parse(payload) as Record<string, string>;
    return shorten(String(name ?? `${handler}/${scheduleId}`));
  } catch {
    return 'unreadable';
  }
}

function mistake(message: string): SchedulingError {
  return new SchedulingError('INVALID_OPTION', message);
}
