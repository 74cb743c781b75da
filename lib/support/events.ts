import type { ReportError } from './error-reporter.js';
import type { SchedulingEventMap, SchedulingEventName } from './event-types.js';
import { notify } from './notify.js';
import { checkValue, readFunction } from './options.js';

type Listener<Name extends SchedulingEventName> = (event: SchedulingEventMap[Name]) => unknown;

/** Tells listeners what happens to tasks, locks and jobs on this process. Inject it. */
export class SchedulingEvents {
  // Lists are replaced, never changed, so that a listener may unsubscribe while it is called.
  private readonly listeners: Record<SchedulingEventName, readonly Listener<never>[]> = {
    TaskStarted: [],
    TaskSucceeded: [],
    TaskFailed: [],
    TaskAbandoned: [],
    TaskInterrupted: [],
    TaskSkipped: [],
    TaskMissed: [],
    TaskOverdue: [],
    LockLost: [],
    UniqueJobSkipped: [],
    JobDebounced: [],
    BreakerOpened: [],
    BreakerClosed: [],
    LinePaused: [],
    LineResumed: [],
  };
  private readonly report: ReportError;

  /** @internal */
  constructor(report: ReportError) {
    this.report = report;
  }

  /**
   * Adds a listener and returns the function that removes it. Listeners are not awaited, and what
   * they throw goes to `onError`.
   */
  on<Name extends SchedulingEventName>(name: Name, listener: Listener<Name>): () => void {
    const names = Object.keys(this.listeners);
    checkValue(names.includes(name), 'The event name', `one of ${names.join(', ')}`, name);
    this.listeners[name] = [...this.listeners[name], readFunction('The listener', listener)];
    return () => {
      this.listeners[name] = this.listeners[name].filter((other) => other !== listener);
    };
  }

  /** @internal `describe` is called only if someone listens. */
  emit<Name extends SchedulingEventName>(
    name: Name,
    describe: () => SchedulingEventMap[Name],
  ): void {
    const listeners = this.listeners[name] as readonly Listener<Name>[];
    if (listeners.length === 0) return;
    const event = describe();
    const runId = 'runId' in event ? event.runId : undefined;
    for (const listener of listeners) {
      notify(
        () => listener(event),
        (error) =>
          this.report(error, {
            name: 'name' in event ? event.name : event.policy,
            runId,
            source: 'listener',
          }),
      );
    }
  }
}
