import { existsSync } from 'node:fs';
import { type FileHandle, open, rename, rm } from 'node:fs/promises';
import { SchedulingError } from '../support/errors.js';
import { counted, messageOf, show } from '../support/text.js';
import type { Invocation } from './invocation.js';
import { type Line, linesOf, parseLine } from './stored-lines.js';
import { ProgressDisplay } from './progress.js';

const BATCH_SIZE = 1000;

/** The file gets its name only once it is whole, so that no backup is ever half of one. */
export async function exportSchedules(invocation: Invocation): Promise<boolean> {
  const { scheduler, terminal, args, flags } = invocation;
  const [path, { catalog }] = [args[0]!, scheduler.handlers];
  if (existsSync(path)) throw fileError(`${path} exists. Remove it, or name another file.`);
  const handlers = flags.handler ? [await catalog.find(flags.handler)] : await catalog.names();
  const partial = `${path}.${process.pid}.partial`;
  const file = await openFile(partial, 'wx');
  try {
    const { written, unreadable } = await writeAll(invocation, handlers, file);
    await file.sync();
    await rename(partial, path);
    const rest = unreadable > 0 ? ` ${counted(unreadable, 'schedule')} could not be read.` : '';
    terminal.print(`Exported ${counted(written, 'schedule')} to ${path}.${rest}`);
    return unreadable === 0;
  } finally {
    await file.close();
    await rm(partial, { force: true });
  }
}

/** It goes on past a bad line. Since nothing ever moves back, a file can be imported again. */
export async function importSchedules(invocation: Invocation): Promise<boolean> {
  const { scheduler, terminal, args } = invocation;
  const file = await openFile(args[0]!, 'r');
  const { size } = await file.stat();
  const display = new ProgressDisplay(terminal, scheduler.runtime.clock);
  let [imported, refused] = [0, 0];
  try {
    for await (const batch of linesOf(file.createReadStream(), BATCH_SIZE)) {
      const refusals = await importBatch(invocation, batch);
      for (const refusal of refusals) terminal.warn(`error: ${refusal}`);
      imported += batch.length - refusals.length;
      refused += refusals.length;
      const share = Math.min(batch.at(-1)!.end / size, 1);
      display.update(share, `${counted(imported, 'schedule')} imported`);
    }
  } catch (error) {
    terminal.warn(
      `The import stopped after ${counted(imported, 'schedule')}. It is safe to run it again.`,
    );
    throw error;
  }
  const rest = refused > 0 ? ` ${counted(refused, 'line')} above must be corrected.` : '';
  terminal.print(`Imported ${counted(imported, 'schedule')}.${rest}`);
  return refused === 0;
}

async function writeAll(
  { schedules, scheduler, terminal }: Invocation,
  handlers: readonly string[],
  file: FileHandle,
): Promise<{ written: number; unreadable: number }> {
  const display = new ProgressDisplay(terminal, scheduler.runtime.clock);
  let [total, written, unreadable] = [0, 0, 0];
  for (const handler of handlers) total += await schedules.count(handler);
  for (const handler of handlers) {
    for await (const page of schedules.export(handler)) {
      const texts = page.flatMap((one) => ('schedule' in one ? JSON.stringify(one.schedule) : []));
      for (const { id, error } of page.filter((one) => 'error' in one)) {
        terminal.warn(`error: Schedule ${show(id)} of "${handler}": ${messageOf(error)}`);
      }
      await file.appendFile(texts.map((text) => `${text}\n`).join(''));
      written += texts.length;
      unreadable += page.length - texts.length;
      display.update(written / Math.max(total, written, 1), `${written} of ${total} exported`);
    }
  }
  return { written, unreadable };
}

/** Resolves to what is wrong with the lines that were refused. Lines of one schedule go in order. */
async function importBatch({ schedules }: Invocation, batch: readonly Line[]): Promise<string[]> {
  const latest = new Map<string, Promise<void>>();
  const importLine = async (line: Line): Promise<void> => {
    const value = parseLine(line) as { handler?: unknown; id?: unknown } | null;
    const key = [value?.handler, value?.id].filter((part) => typeof part !== 'object').join('\n');
    const start = (): Promise<void> => schedules.import(value);
    const done = latest.get(key)?.then(start, start) ?? start();
    latest.set(key, done);
    await done;
  };
  const outcomes = await Promise.allSettled(batch.map(importLine));
  return outcomes.flatMap((outcome, index) => {
    if (outcome.status === 'fulfilled') return [];
    if (!isFaultOfLine(outcome.reason)) throw outcome.reason;
    return `Line ${batch[index]!.number}: ${messageOf(outcome.reason)}`;
  });
}

function isFaultOfLine(error: unknown): boolean {
  const codes = ['INVALID_SCHEDULE', 'INVALID_OPTION', 'UNREADABLE_RECORD'] as const;
  return codes.some((code) => (error as SchedulingError | undefined)?.code === code);
}

/** Only its owner may read a new file, since `data` is the users'. */
async function openFile(path: string, flags: 'r' | 'wx'): Promise<FileHandle> {
  return open(path, flags, 0o600).catch((error: unknown) => {
    throw fileError(messageOf(error));
  });
}

function fileError(message: string): SchedulingError {
  return new SchedulingError('INVALID_OPTION', message);
}
