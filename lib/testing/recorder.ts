import type { SchedulingEventMap, TaskRunEvent } from '../support/event-types.js';
import type { SchedulingEvents } from '../support/events.js';

/** A run on one of a test's replicas. */
export interface RecordedRun extends TaskRunEvent {
  /** The replica's number, from zero in order of boot. */
  readonly replica: number;
  readonly status: 'running' | 'succeeded' | 'failed';
  readonly error?: unknown;
}

/** An occurrence that one of a test's replicas did not start. */
export type RecordedSkip = SchedulingEventMap['TaskSkipped'] & { readonly replica: number };

/** Collects what the replicas report. */
export class Recorder {
  readonly runs = new Map<string, RecordedRun>();
  readonly skips: RecordedSkip[] = [];
  readonly missed: SchedulingEventMap['TaskMissed'][] = [];

  listenTo(events: SchedulingEvents, replica: number): void {
    const record = (status: RecordedRun['status']) => {
      return ({ name, runId, scheduledAt, error }: TaskRunEvent & { error?: unknown }) => {
        const run = { name, runId, scheduledAt, replica, status };
        this.runs.set(runId, status === 'failed' ? { ...run, error } : run);
      };
    };
    events.on('TaskStarted', record('running'));
    events.on('TaskSucceeded', record('succeeded'));
    events.on('TaskFailed', record('failed'));
    events.on('TaskMissed', (missed) => this.missed.push(missed));
    events.on('TaskSkipped', (skip) => {
      // A run whose job was dropped has started, but ends as a skip.
      if (skip.runId) this.runs.delete(skip.runId);
      // Every other replica loses each claim, which would bury the skips that a test is about.
      if (skip.reason !== 'already-claimed') this.skips.push({ ...skip, replica });
    });
  }
}
