// The commands that show and steer the lines of jobs. They reach the queue, and need no shared store.
import type { Zone } from '../calendar/zone-offsets.js';
import type { LineRow } from '../steering/line-row.js';
import { attemptInWords, causeInWords } from '../steering/wording.js';
import { counted, shorten } from '../support/text.js';
import type { Invocation } from './invocation.js';
import { requireReach } from './reach.js';
import { type Cell, drawTable, lines, printable, printRows, timeIn, zoneOf } from './table.js';

const USUAL_ROWS = 25;

export async function listLines(invocation: Invocation): Promise<boolean> {
  const { jobLines, queues, terminal, flags, name } = invocation;
  if (name === undefined && flags.after !== undefined) {
    terminal.warn('error: --after needs the name of its queue.');
    return false;
  }
  const names = name === undefined ? (await queues.withLines()).map((it) => it.name) : [name];
  const options = { limit: flags.limit ?? USUAL_ROWS, after: flags.after };
  const pages = await Promise.all(
    names.map(async (queue) => ({ queue, ...(await jobLines.list(queue, options)) })),
  );
  const ifEmpty = 'The app registers no queue whose jobs can wait in a line.';
  await printRows(invocation, pages, ifEmpty, async () => {
    const texts = pages.map(async ({ queue, rows, next }) => {
      if (rows.length === 0) return `No line of "${queue}" is paused or has waiting jobs.`;
      const more = next && `For the next page, run: lines list ${queue} --after ${next}`;
      return lines(`Queue "${queue}"`, await drawRows(rows, zoneOf(flags)), more);
    });
    return lines(...(await Promise.all(texts)));
  });
  return true;
}

export async function showLine(invocation: Invocation): Promise<boolean> {
  const { queue, id, title } = await targetOf(invocation);
  const zone = zoneOf(invocation.flags);
  const found = await invocation.jobLines.get(queue, id);
  await printRows(invocation, found, `No job of ${title} is in a line.`, (rows) =>
    drawRows(
      rows.flatMap((row) => [row, ...(row.otherLines ?? [])]),
      zone,
    ),
  );
  return true;
}

export async function pauseLine(invocation: Invocation): Promise<boolean> {
  const { queue, id, title } = await targetOf(invocation);
  const isNew = await invocation.jobLines.pause(queue, id);
  invocation.terminal.print(isNew ? `Paused ${title}.` : `It was paused already: ${title}.`);
  return true;
}

export async function resumeLine(invocation: Invocation): Promise<boolean> {
  const { queue, id, title } = await targetOf(invocation);
  const wasPaused = await invocation.jobLines.resume(queue, id);
  invocation.terminal.print(wasPaused ? `Resumed ${title}.` : `It was not paused: ${title}.`);
  return true;
}

export async function resetLine(invocation: Invocation): Promise<boolean> {
  const { queue, id, title } = await targetOf(invocation);
  // Rates and breakers are kept in the store.
  await requireReach({ ...invocation, name: undefined });
  const wasHeld = await invocation.jobLines.reset(queue, id);
  invocation.terminal.print(
    wasHeld ? `Reset ${title}.` : `No breaker or RetryAfter holds ${title}.`,
  );
  return true;
}

export async function purgeLine(invocation: Invocation): Promise<boolean> {
  const { jobLines, terminal } = invocation;
  const { queue, id, title } = await targetOf(invocation);
  if (!(await agrees(invocation, `Remove all waiting jobs of ${title} for good?`))) return false;
  terminal.print(`Removed ${counted(await jobLines.purge(queue, id), 'job')} of ${title}.`);
  return true;
}

export async function skipLine(invocation: Invocation): Promise<boolean> {
  const { jobLines, terminal, flags } = invocation;
  const { queue, id, title } = await targetOf(invocation);
  const row = (await jobLines.get(queue, id)).find(({ first }) => first);
  const jobId = flags.job?.trim() ?? row?.first!.jobId;
  if (!row || jobId === undefined) {
    terminal.warn(`error: No job of ${title} is in a line.`);
    return false;
  }
  terminal.print(await drawRows([row], zoneOf(flags)));
  const job = `job ${printable(jobId)}`;
  if (!(await agrees(invocation, `Fail ${job} for good?`))) return false;
  const isSkipped = await jobLines.skip(queue, id, { jobId });
  if (isSkipped) terminal.print(`Skipped ${job}.`);
  else terminal.warn(`error: Nothing changed, since ${job} is running, has ended or is not first.`);
  return isSkipped;
}

/** An id that was pasted with spaces around it counts as it is only if the queue has it so. */
async function targetOf({
  args,
  jobLines,
}: Invocation): Promise<Record<'queue' | 'id' | 'title', string>> {
  const [queue, typed] = args as [string, string];
  const id = (await jobLines.get(queue, typed)).length > 0 ? typed : typed.trim();
  return { queue, id, title: `"${printable(id)}" in the queue "${queue.trim()}"` };
}

async function agrees({ terminal, flags }: Invocation, question: string): Promise<boolean> {
  if (flags.yes || (await terminal.confirm(question))) return true;
  terminal.warn('Nothing changed. To go on without being asked, add --yes.');
  return false;
}

function drawRows(rows: LineRow[], zone: Zone): Promise<string> {
  const head = ['Id', 'Waiting', `Waits for (${zone.name})`, 'First job'];
  return drawTable(
    head,
    rows.map((row) => cellsOf(row, zone)),
  );
}

function cellsOf(row: LineRow, zone: Zone): Cell[] {
  const { id, policy, waiting, running, since, until, first } = row;
  return [
    lines(printable(id), policy),
    lines(String(waiting), Boolean(running) && `${running} running`),
    lines(printable(causeInWords(row)), until && `until ${timeIn(zone, until)}`),
    lines(
      first && printable(`${first.name ?? 'job'} ${first.jobId}: ${attemptInWords(first)}`),
      since && `added ${timeIn(zone, since)}`,
      first?.failedReason && printable(shorten(first.failedReason)),
    ),
  ];
}
