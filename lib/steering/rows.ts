// Says how a line stands, and why its first job waits.
import type { Job } from 'bullmq';
import { namesIn } from '../jobs/lines/labels.js';
import type { Closure, LineState } from '../jobs/lines/line-store.js';
import type { FirstJob, LinePage, LineRow, WaitsFor } from './line-row.js';
import type { Line, SteeredQueue } from './steered-queue.js';

interface Reading extends LineState {
  readonly line: Line;
}

/** With the lines that hold jobs which have yet to come to this one. */
interface WideReading extends Reading {
  readonly others: readonly Reading[];
}

interface Cause {
  readonly waitsFor: WaitsFor;
  readonly until?: number | undefined;
  readonly line?: Line;
}

const MOST_OTHER_LINES = 20;

const CLOSED_FOR: Record<Closure, WaitsFor> = {
  rate: 'rate',
  breaker: 'breaker',
  slots: 'running-job',
  limit: 'limit-function',
  store: 'store',
  purge: 'paused',
};

export async function rowsOfId(steered: SteeredQueue, id: string): Promise<LineRow[]> {
  const readings = await shownLinesOf(steered, id);
  return Promise.all(readings.map((reading) => wideRowOf(steered, reading)));
}

export async function pageOfRows(
  steered: SteeredQueue,
  offset: number,
  limit: number,
): Promise<LinePage> {
  const rows: LineRow[] = [];
  for (let next = offset; steered.policies.length > 0;) {
    const { names = [] } = await steered.store.run('list', { offset: next, limit: limit + 1 });
    for (const reading of await Promise.all(names.map((name) => readIfShown(steered, name)))) {
      if (reading && rows.length === limit) return { rows, next: String(next) };
      if (reading) rows.push(await rowOf(steered, reading));
      next++;
    }
    if (names.length <= limit) break;
  }
  return { rows };
}

/** A pause covers every line that an id could have, and most of those will never see a job. */
async function shownLinesOf(steered: SteeredQueue, id: string): Promise<WideReading[]> {
  const all = await Promise.all(steered.linesOf(id).map((line) => readWide(steered, line)));
  const inUse = all.filter((reading) => isInUse(reading) || reading.others.length > 0);
  const isPauseShown = inUse.some(({ isPaused }) => isPaused);
  return isPauseShown ? inUse : [...inUse, ...all.filter(({ isPaused }) => isPaused).slice(0, 1)];
}

async function readIfShown(steered: SteeredQueue, name: string): Promise<Reading | undefined> {
  const reading = await read(steered, steered.lineNamed(name));
  if (isInUse(reading)) return reading;
  return (await shownLinesOf(steered, reading.line.id)).find((shown) => shown.name === name);
}

async function readWide(steered: SteeredQueue, line: Line): Promise<WideReading> {
  const reading = await read(steered, line);
  const before = (await steered.view.linesBefore(line.name)).map((name) => steered.lineNamed(name));
  const others = await Promise.all(
    before.filter(({ id }) => id !== line.id).map((other) => read(steered, other)),
  );
  const worstFirst = (one: Reading, other: Reading): number =>
    Number(isStuck(other)) - Number(isStuck(one)) || other.length - one.length;
  const worst = others.filter(isInUse).sort(worstFirst).slice(0, MOST_OTHER_LINES);
  const leads = await Promise.all(worst.map((other) => stillLeadsTo(steered, other, line)));
  return { ...reading, others: worst.filter((_, index) => leads[index]) };
}

/** A link can outlast the job that it was made for, and the next one may be another customer's. */
async function stillLeadsTo(steered: SteeredQueue, from: Reading, to: Line): Promise<boolean> {
  const jobId = firstIdOf(from);
  const job = jobId === undefined ? undefined : await steered.queue.getJob(jobId);
  return !job || namesIn(await steered.labelOf(job)).includes(to.name);
}

async function read(steered: SteeredQueue, line: Line): Promise<Reading> {
  const { closed, closedUntil, ...state } = await steered.read(line);
  // Only a worker opens a line whose time has come, and there may be none.
  const isClosed = closed !== undefined && (closedUntil ?? Infinity) > steered.now;
  return { ...state, line, ...(isClosed && { closed, closedUntil }) };
}

function isInUse({ length, holders, closed }: Reading): boolean {
  return length > 0 || holders !== undefined || closed !== undefined;
}

function isStuck({ isPaused, closed, holders }: Reading): boolean {
  return isPaused || closed !== undefined || Boolean(holders?.[0]?.dueAt);
}

async function wideRowOf(steered: SteeredQueue, reading: WideReading): Promise<LineRow> {
  const row = await rowOf(steered, reading);
  const otherLines = await Promise.all(reading.others.map((other) => rowOf(steered, other)));
  if (!otherLines[0]) return row;
  if (row.first) return { ...row, otherLines };
  const { id, policy, since, first, waitsFor, until, blockedBy = { id, policy } } = otherLines[0];
  const cause = row.waitsFor ? {} : { waitsFor, until, blockedBy };
  return withoutUnknown<LineRow>({ ...row, since, first, ...cause, otherLines });
}

async function rowOf(steered: SteeredQueue, reading: Reading): Promise<LineRow> {
  const { line, length, isPaused, failedId } = reading;
  const holders = reading.holders?.filter(({ id }) => id !== failedId) ?? [];
  const running = holders.filter(({ isRunning }) => isRunning).length;
  const jobId = firstIdOf(reading);
  const job = jobId === undefined ? undefined : await steered.queue.getJob(jobId);
  const cause = job
    ? await causeOf(steered, reading, job)
    : (pauseOf([reading]) ?? closureOf([reading]));
  const other = cause?.line?.name === line.name ? undefined : cause?.line;
  const isLock = !['rate-limited', 'throttles-exceptions'].includes(line.policy?.mode ?? '');
  return withoutUnknown({
    id: line.id,
    policy: line.label,
    waiting: length + holders.length - running,
    running: isLock ? running : undefined,
    paused: isPaused,
    since: job && new Date(job.timestamp).toISOString(),
    waitsFor: cause?.waitsFor,
    until: cause?.until === undefined ? undefined : new Date(cause.until).toISOString(),
    blockedBy: other && { id: other.id, policy: other.label },
    first: job || failedId ? describeFirst(reading, jobId!, job) : undefined,
  });
}

/** In an order the running job is first. In any other line it is the job that starts next. */
function firstIdOf({ line, holders = [], nextId, failedId }: Reading): string | undefined {
  const isOrder = line.policy?.isOrdered;
  const holder = holders.find(({ isRunning }) => isOrder || !isRunning);
  return failedId ?? holder?.id ?? nextId ?? holders[0]?.id;
}

function describeFirst(reading: Reading, jobId: string, job: Job | undefined): FirstJob {
  const isRunning = placeOf(reading, jobId)?.isRunning;
  return withoutUnknown({
    jobId,
    state: isRunning ? 'running' : jobId === reading.failedId ? 'failed' : 'waiting',
    name: job?.name,
    attemptsMade: job?.attemptsMade,
    attempts: job && (job.opts.attempts || 1),
    failedReason: job?.failedReason || undefined,
  });
}

/** Of several causes it names the one that needs a person, or else the one that lasts. */
async function causeOf(steered: SteeredQueue, own: Reading, job: Job): Promise<Cause> {
  if (own.isPaused) return { waitsFor: 'paused' };
  const place = placeOf(own, job.id!);
  if (place?.isRunning) return { waitsFor: 'running-job' };
  const [others, isQueuePaused] = await Promise.all([
    linesOfJob(steered, own, job),
    steered.queue.isPaused(),
  ]);
  const all = [own, ...others];
  const stop = pauseOf(others) ?? (isQueuePaused ? { waitsFor: 'queue-paused' } : undefined);
  if (stop) return stop;

  const [closure, dueAt = 0] = [closureOf(all), place?.dueAt];
  const isBreakerLonger = closure?.waitsFor === 'breaker' && (closure.until ?? 0) > dueAt;
  if (dueAt > Date.now() && !isBreakerLonger) {
    return { waitsFor: job.attemptsStarted > 0 ? 'retry' : 'delay', until: dueAt };
  }
  const busy = all.find((it) => !placeOf(it, job.id!) && it.holders?.some((h) => h.isRunning));
  return closure ?? (busy ? { waitsFor: 'running-job', line: busy.line } : { waitsFor: 'worker' });
}

/** Without the line that is known already. */
async function linesOfJob(steered: SteeredQueue, own: Reading, job: Job): Promise<Reading[]> {
  const names = namesIn(await steered.labelOf(job)).filter((name) => name !== own.name);
  return Promise.all(names.map((name) => read(steered, steered.lineNamed(name))));
}

function pauseOf(readings: Reading[]): Cause | undefined {
  const paused = readings.find(({ isPaused }) => isPaused);
  return paused && { waitsFor: 'paused', line: paused.line };
}

/** One with no known end counts as the longest. */
function closureOf(readings: Reading[]): Cause | undefined {
  const endOf = ({ closedUntil = Number.MAX_VALUE }: Reading): number => closedUntil;
  const [last] = readings.filter(({ closed }) => closed).sort((a, b) => endOf(b) - endOf(a));
  return last && { waitsFor: CLOSED_FOR[last.closed!], until: last.closedUntil, line: last.line };
}

function placeOf(
  { holders }: Reading,
  jobId: string,
): NonNullable<Reading['holders']>[0] | undefined {
  return holders?.find(({ id }) => id === jobId);
}

function withoutUnknown<T extends object>(fields: { [Name in keyof T]: T[Name] | undefined }): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}
