import { setTimeout as pause } from 'node:timers/promises';
import { ScheduleRegistry } from '../tasks/registry/schedule-registry.js';
import type { RunResult } from '../tasks/run/task-context.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { ignore } from '../support/contain.js';
import { SKIP_REASONS } from '../support/skip-reasons.js';
import { messageOf } from '../support/text.js';
import type { ActionName, Outcome } from './api-types.js';

export type Actions = Record<ActionName, (query: URLSearchParams) => Promise<Outcome>>;

/** How long the answer to "run" waits for a run that has started. */
const PATIENCE_MS = 500;
const LONGEST_ERROR = 200;

const NOT_STARTED: Partial<Record<string, string>> = {
  overlap: 'another run holds its lock',
  environment: 'it belongs to production, whose store this replica shares',
  'no-replica': SKIP_REASONS['no-replica'],
  'store-unavailable': 'the store is unavailable',
  'shutting-down': 'this replica is shutting down',
};

export function createActions(scheduler: Scheduler): Actions {
  const registry = new ScheduleRegistry(scheduler);
  const onTask =
    (act: (name: string, query: URLSearchParams) => Promise<Outcome>) => (query: URLSearchParams) =>
      act(scheduler.find(query.get('task') ?? '').name, query);

  return {
    run: onTask((name) => run(scheduler, name)),
    pause: onTask((name) => done(registry.pause(name), `Paused ${name}.`)),
    resume: onTask((name) => done(registry.resume(name), `Resumed ${name}.`)),
    release: onTask((name, query) => release(registry, name, query.get('run'))),
    'pause-all': () => done(registry.pauseAll(), 'Paused all tasks.'),
    'resume-all': () => done(registry.resumeAll(), 'Resumed all tasks.'),
  };
}

async function done(change: Promise<unknown>, message: string): Promise<Outcome> {
  await change;
  return { ok: true, message };
}

/** Tells how a quick run ended, and of a longer one only that it has started. */
async function run(scheduler: Scheduler, name: string): Promise<Outcome> {
  let onStart = ignore;
  const started = new Promise<void>((resolve) => (onStart = resolve));
  const isLong = started.then(() => pause(PATIENCE_MS, undefined, { ref: false }));
  const result = await Promise.race([scheduler.run(scheduler.find(name), () => onStart()), isLong]);
  return result ? outcomeOf(name, result) : { ok: true, message: `Started ${name}.` };
}

function outcomeOf(name: string, { status, reason = 'overlap', error }: RunResult): Outcome {
  if (status === 'succeeded') return { ok: true, message: `${name} succeeded.` };
  if (status === 'failed') {
    return { ok: false, message: `${name} failed: ${messageOf(error).slice(0, LONGEST_ERROR)}` };
  }
  if (status === 'interrupted') {
    return { ok: false, message: `${name} was cut short, and a replica will resume it.` };
  }
  if (reason === 'replaced') {
    return { ok: false, message: `${name} was stopped: ${SKIP_REASONS[reason]}.` };
  }
  if (reason === 'job-dropped') {
    return { ok: false, message: `${name} queued nothing: ${SKIP_REASONS[reason]}.` };
  }
  return { ok: false, message: `${name} did not start: ${NOT_STARTED[reason] ?? reason}.` };
}

/** The operator confirmed for one run. A later run that has the lock by now is left alone. */
async function release(
  registry: ScheduleRegistry,
  name: string,
  runId: string | null,
): Promise<Outcome> {
  const { holder, storeError } = await registry.get(name);
  if (storeError) return { ok: false, message: storeError };
  if (holder?.runId !== runId) {
    return { ok: false, message: `That run no longer holds the lock of ${name}. Nothing changed.` };
  }
  return done(registry.releaseLock(name), `Released the lock of ${name}.`);
}
