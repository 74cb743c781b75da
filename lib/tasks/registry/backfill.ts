import { MINUTE } from '../../support/duration.js';
import { naming, SchedulingError } from '../../support/errors.js';
import { checkOptions, readInstant } from '../../support/options.js';
import { isProductions } from '../disagreements/production.js';
import { iso } from '../reports.js';
import { isPartOf, MOST_BACKFILLS } from '../state/backfills.js';
import { eventOf } from '../state/commands.js';
import { spanOf } from '../state/occurrences.js';
import { type Backfill, hasMore, holdsLock, type TaskState } from '../state/task-state.js';
import type { Task } from '../task.js';
import type { BackfillRow } from './row-types.js';

/** A stretch of the past, with both of its ends. */
export interface BackfillRange {
  readonly from: Date;
  readonly to: Date;
}

const MOST_OCCURRENCES = 10_000;
/** The caller's clock may be this far ahead of the store's when it means "until now". */
const CLOCK_ALLOWANCE_MS = MINUTE;

/** Stores a backfill for the replicas to run. The cluster's view must be fresh. */
export async function requestBackfill(task: Task, range: BackfillRange): Promise<BackfillRow> {
  const subject = `The backfill of "${task.name}"`;
  const backfill = naming(subject, () => backfillOf(task, range));
  const outcome = await task.record.apply({ type: 'backfill', backfill }, { readsFirst: true });
  const stored = eventOf(outcome, 'backfilling')?.backfill;
  if (!stored) return naming(subject, () => refuseBeside(eventOf(outcome, 'refused')!.rival));
  await task.announceChange();
  return rowOf(stored, outcome.state);
}

export function backfillRows(state: TaskState): BackfillRow[] {
  return state.backfills?.map((backfill) => rowOf(backfill, state)) ?? [];
}

export function backfillOf(
  { cluster, calendar, declaration }: Task,
  range: BackfillRange,
): Backfill {
  checkOptions('It', range, ['from', 'to']);
  const [from, to] = [readInstant('from', range.from), readInstant('to', range.to)];
  const now = cluster.session.now();
  if (declaration.rules.onEveryServer) {
    throw refusal('The task runs on every server, so no one run can stand for an occurrence.');
  }
  if (isProductions(cluster, { task: declaration.name })) {
    throw refusal('The task belongs to production. Ask from a process of that environment.');
  }
  if (from > to) throw refusal(`It would end at ${iso(to)}, before it begins at ${iso(from)}.`);
  if (to > now + CLOCK_ALLOWANCE_MS) {
    throw refusal(`It would end at ${iso(to)}, which is in the future. End it now at the latest.`);
  }
  const span = spanOf(calendar, from - 1, Math.min(to, now));
  if (!span) {
    throw refusal(
      `${calendar.describe()} (${calendar.timezone}) has no occurrence from ${iso(from)} to ${iso(to)}.`,
    );
  }
  if (span.count > MOST_OCCURRENCES) {
    throw refusal(
      `It has ${span.count} occurrences, and the most is ${MOST_OCCURRENCES}. Split the range.`,
    );
  }
  const progress = { through: span.from - 1, taken: 0, skipped: 0, failed: 0 };
  const id = cluster.runtime.owners.next();
  return { id, spec: calendar.spec, from: span.from, to: span.to, total: span.count, ...progress };
}

function refuseBeside(rival: Backfill | undefined): never {
  const problem = rival
    ? `It overlaps the unfinished backfill from ${iso(rival.from)} to ${iso(rival.to)}.`
    : `The task has ${MOST_BACKFILLS} unfinished backfills, which is the most.`;
  throw refusal(`${problem} Wait for that to end, or cancel it.`);
}

function refusal(message: string): SchedulingError {
  return new SchedulingError('INVALID_OPTION', message);
}

function rowOf(backfill: Backfill, { open }: TaskState): BackfillRow {
  const { id, total, taken, skipped, failed, isCancelled } = backfill;
  const running = open.filter((run) => holdsLock(run) && isPartOf(run, backfill)).length;
  const isOver = running === 0 && !hasMore(backfill);
  const ending = isCancelled ? 'cancelled' : 'finished';
  return {
    id,
    status: isOver ? ending : taken === 0 ? 'waiting' : 'running',
    from: iso(backfill.from),
    to: iso(backfill.to),
    total,
    done: taken - running,
    skipped,
    failed,
  };
}
