import { invalidSchedule } from '../../calendar/invalid-schedule.js';
import { readInstant } from '../../calendar/typed-dates.js';
import { readZone } from '../../calendar/zone.js';
import { HOUR } from '../../support/duration.js';
import { checkOptions, checkValue } from '../../support/options.js';
import { iso } from '../reports.js';
import type { Progress } from './edits.js';
import type { Handler } from './handler.js';
import { plainSpec, type ScheduleId, type ScheduleSpec, SPEC_FIELDS } from './spec.js';
import { exists, type StoredState } from './stored-state.js';
import { StoredTask } from './stored-task.js';

/** A stored schedule as a line of an export has it: its spec, and how far it has come. */
export interface PortableSchedule extends ScheduleSpec {
  readonly handler: string;
  readonly id: ScheduleId;
  readonly paused?: boolean | null | undefined;
  readonly runs?: number | null | undefined;
  /** No occurrence up to this instant is left to run. */
  readonly doneThrough?: string | null | undefined;
}

/** A schedule that has been exported, or why it could not be. */
export type Exported =
  { readonly schedule: PortableSchedule } | { readonly id: string; readonly error: unknown };

const PAGE_SIZE = 1000;
/** Between the clocks of the two stores. */
const MOST_CLOCK_SKEW_MS = HOUR;
const FIELDS = ['handler', 'id', ...SPEC_FIELDS, 'paused', 'runs', 'doneThrough'];

/** All schedules of a handler, a page at a time. */
export async function* exportPages(handler: Handler): AsyncGenerator<Exported[]> {
  for (let after: string | undefined; ;) {
    const entries = await handler.list({ after, limit: PAGE_SIZE });
    const now = Math.floor(handler.cluster.session.now());
    yield entries.flatMap(({ id, value }): Exported[] => {
      try {
        const task = new StoredTask(handler, id);
        task.record.stored.observe(value, now);
        return exists(task.state) ? [{ schedule: portable(task, now) }] : [];
      } catch (error) {
        return [{ id, error }];
      }
    });
    if (entries.length < PAGE_SIZE) return;
    after = entries.at(-1)!.id;
  }
}

/** Takes a line of an export apart. One that has only a spec has no progress. */
export function readPortable(
  value: unknown,
  now: number,
): { handler: string; id: ScheduleId; spec: ScheduleSpec; progress: Progress | undefined } {
  checkOptions('A schedule', value, FIELDS);
  const { handler, id, paused, runs, doneThrough, ...spec } = value as PortableSchedule;
  const [isPaused, counted] = [paused ?? false, runs ?? 0];
  checkValue(typeof isPaused === 'boolean', '"paused"', 'true or false', paused);
  checkValue(Number.isSafeInteger(counted) && counted >= 0, '"runs"', 'a whole number', runs);
  const done = doneThrough
    ? readInstant('"doneThrough"', doneThrough, readZone('UTC'), now).last
    : undefined;
  if (done !== undefined && done > now + MOST_CLOCK_SKEW_MS) {
    throw invalidSchedule(`"doneThrough" is ${iso(done)}, which has yet to come.`);
  }
  const hasProgress = isPaused || counted > 0 || done !== undefined;
  const progress = hasProgress ? { doneThrough: done, counted, isPaused } : undefined;
  return { handler, id, spec, progress };
}

function portable(
  { name, id, state, calendar, details }: StoredTask,
  now: number,
): PortableSchedule {
  const given = Object.entries(plainSpec(calendar, state)).filter(([, value]) => value !== null);
  const { doneThrough, counted } = progressOf(state, now);
  return {
    handler: name,
    id,
    ...Object.fromEntries(given),
    data: details.data,
    paused: state.mode === 'paused',
    runs: counted,
    doneThrough: iso(doneThrough),
  };
}

/** An occurrence that is queued, or whose run would be resumed, is still to run in the other store. */
function progressOf(state: StoredState, now: number): { doneThrough: number; counted: number } {
  const { claimed, accounted, countsAfter, counted = 0, open, queued } = state;
  const isUnfinished = open.some(
    ({ scheduledAt, maxResumes, status }) =>
      scheduledAt === claimed && maxResumes !== undefined && status !== 'abandoned',
  );
  if (isUnfinished) return { doneThrough: claimed - 1, counted: Math.max(counted - 1, 0) };
  if (queued?.scheduledAt === claimed) return { doneThrough: claimed - 1, counted };
  return { doneThrough: Math.max(claimed, accounted, Math.min(countsAfter, now), 1), counted };
}
