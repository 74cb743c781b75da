import type { SchedulingEventMap, TaskRunEvent } from '../support/event-types.js';
import type { SchedulingEvents } from '../support/events.js';

/** A run on one of a test's replicas. */
export interface RecordedRun extends TaskRunEvent {
  /** The replica's number, from zero in order of boot. A resumed run has that of its latest start. */
  readonly replica: number;
  readonly status: 'running' | 'interrupted' | 'succeeded' | 'failed' | 'abandoned' | 'replaced';
  readonly error?: unknown;
  /** How often it has been started again, if it has. */
  readonly resumed?: number;
}

/** An occurrence that one of a test's replicas did not start. */
export type RecordedSkip = SchedulingEventMap['TaskSkipped'] & { readonly replica: number };

/** Collects what the replicas report. */
export class Recorder {
  readonly runs = new Map<string, RecordedRun>();
  readonly skips: RecordedSkip[] = [];
  readonly missed: SchedulingEventMap['TaskMissed'][] = [];

  listenTo(source: SchedulingEvents, replica: number, isAlive: () => boolean): void {
    const events: Pick<SchedulingEvents, 'on'> = {
      on: (name, listener) => source.on(name, (event) => isAlive() && listener(event)),
    };
    events.on('TaskStarted', ({ name, id, runId, scheduledAt, resumed }) => {
      const subject = id === undefined ? { name } : { name, id };
      const run = { ...subject, runId, scheduledAt, replica, status: 'running' } as const;
      this.runs.set(runId, resumed > 0 ? { ...run, resumed } : run);
    });
    const update = (runId: string, changes: Pick<RecordedRun, 'status' | 'error'>): void => {
      const run = this.runs.get(runId);
      // A start that has lost its lock may end after another replica has resumed the run.
      if (run?.replica === replica) this.runs.set(runId, { ...run, ...changes });
    };
    events.on('TaskSucceeded', ({ runId }) => update(runId, { status: 'succeeded' }));
    events.on('TaskFailed', ({ runId, error }) => update(runId, { status: 'failed', error }));
    events.on('TaskInterrupted', ({ runId }) => this.cutShort(runId, 'interrupted'));
    events.on('TaskAbandoned', ({ runId }) => this.cutShort(runId, 'abandoned'));
    events.on('TaskMissed', (missed) => this.missed.push(missed));
    events.on('TaskSkipped', (skip) => {
      if (skip.runId && skip.reason === 'replaced') update(skip.runId, { status: 'replaced' });
      // A run whose job was dropped has started, but ends as a skip.
      else if (skip.runId) this.runs.delete(skip.runId);
      // A replica that loses a claim has skipped nothing that a test is about.
      if (skip.reason !== 'already-claimed') this.skips.push({ ...skip, replica });
    });
  }

  /** Whichever replica notices reports this, and a result of the run's own says more. */
  private cutShort(runId: string, status: 'interrupted' | 'abandoned'): void {
    const run = this.runs.get(runId);
    const isOpen = run?.status === 'running' || run?.status === 'interrupted';
    if (isOpen) this.runs.set(runId, { ...run, status });
  }
}
