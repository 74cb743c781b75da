import type { JobLines } from '../../steering/job-lines.js';
import { releaseLock, ScheduleRegistry } from '../../tasks/registry/schedule-registry.js';
import type { Scheduler } from '../../tasks/scheduler.js';
import { readId } from '../../tasks/stored/spec.js';
import { StoredSchedules } from '../../tasks/stored/stored-schedules.js';
import { StoredTask } from '../../tasks/stored/stored-task.js';
import type { Task } from '../../tasks/task.js';
import { counted } from '../../support/text.js';
import type { ActionName, Outcome } from '../api-types.js';
import { typedRange } from '../data/backfills.js';
import { Refusal } from '../http/reply.js';
import { createLineActions } from './lines.js';
import { runOutcome } from './run-outcome.js';

type Action = (query: URLSearchParams) => Promise<Outcome>;

export type Actions = Record<ActionName, Action>;

export function createActions(scheduler: Scheduler, lines: JobLines): Actions {
  const registry = new ScheduleRegistry(scheduler);
  const stored = new StoredSchedules(scheduler);

  const onTask =
    (act: (task: Task, query: URLSearchParams) => Promise<Outcome>): Action =>
    async (query) =>
      act(scheduler.find(query.get('task') ?? '', await scheduler.refresh()), query);

  const onSchedule =
    (
      act: (handler: string, id: string, title: string, query: URLSearchParams) => Promise<Outcome>,
    ): Action =>
    (query) => {
      const [handler, id] = [query.get('handler') ?? '', query.get('id') ?? ''];
      return act(handler, id, `${handler} for "${id}"`, query);
    };

  return {
    ...createLineActions(lines),

    run: onTask((task) => runOutcome(task.name, (onStart) => scheduler.run(task, onStart))),
    pause: onTask(({ name }) => done(registry.pause(name), `Paused ${name}.`)),
    resume: onTask((task) => done(registry.resume(task.name), describeResume(task.name, task))),
    release: onTask((task, query) => release(task, task.name, query)),

    backfill: onTask(async (task, query) => {
      const { total } = await registry.backfill(task.name, typedRange(task, query));
      const amount = counted(total, 'occurrence');
      return { ok: true, message: `Asked for a backfill of ${task.name}, with ${amount}.` };
    }),
    'cancel-backfill': onTask(async ({ name }) =>
      (await registry.cancelBackfill(name))
        ? { ok: true, message: `Cancelled the backfill of ${name}. A run under way goes on.` }
        : { ok: false, message: `${name} has no backfill with anything left to start.` },
    ),

    'pause-all': () => done(registry.pauseAll(), 'Paused all tasks.'),
    'resume-all': () => done(registry.resumeAll(), 'Resumed all tasks.'),

    'run-stored': onSchedule((handler, id, title) =>
      runOutcome(title, (onStart) => stored.run(handler, id, onStart)),
    ),
    'pause-stored': onSchedule((handler, id, title) =>
      done(stored.pause(handler, id), `Paused ${title}.`),
    ),
    'resume-stored': onSchedule(async (handler, id, title) => {
      await stored.resume(handler, id);
      const isStillPaused = (await stored.get(handler, id))?.paused;
      return {
        ok: true,
        message: isStillPaused ? stillHeld(title, 'paused') : `Resumed ${title}.`,
      };
    }),
    'release-stored': onSchedule((handler, id, title, query) =>
      release(new StoredTask(scheduler.handlers.get(handler), readId(id)), title, query),
    ),
    'delete-stored': onSchedule(async (handler, id, title) =>
      (await stored.delete(handler, id))
        ? { ok: true, message: `Deleted ${title}.` }
        : { ok: false, message: `There is no ${title}. Nothing changed.` },
    ),
  };
}

async function done(change: Promise<unknown>, message: string): Promise<Outcome> {
  await change;
  return { ok: true, message };
}

function describeResume(title: string, { cluster, declaration }: Task): string {
  const { heldBy } = cluster.switches.effectOn(declaration.rules);
  return heldBy ? stillHeld(title, heldBy) : `Resumed ${title}.`;
}

function stillHeld(title: string, heldBy: string): string {
  const until = heldBy === 'paused' ? 'all tasks are resumed' : 'maintenance mode ends';
  return `Lifted the pause of ${title}, but it does not run until ${until}.`;
}

/** The operator confirmed for one run. Any other run of the task is left alone. */
async function release(task: Task, title: string, query: URLSearchParams): Promise<Outcome> {
  const runId = query.get('run');
  if (!runId) throw new Refusal(400, '"run" must name the run whose lock is to be released.');
  return (await releaseLock(task, runId))
    ? { ok: true, message: `Released the lock of ${title}.` }
    : { ok: false, message: `That run no longer holds the lock of ${title}. Nothing changed.` };
}
