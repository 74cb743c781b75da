import type { Log } from '../../support/log.js';
import { afterEachCall, type Orchestrator } from '../compat/schedule.js';
import { labelOf } from '../providers.js';
import type { TimerMethod } from './cron-methods.js';

/** The timers of @nestjs/schedule that still run on every replica under `guardCron`. */
export class UnguardedTimers {
  private hasWarned = false;

  constructor(
    private readonly methods: readonly TimerMethod[],
    /** The names of the guarded jobs of each orchestrator. */
    private readonly guarded: ReadonlyMap<Orchestrator, ReadonlyMap<string, unknown>>,
    private readonly log: Log,
  ) {}

  /** Those that are registered by now, as the app's code names them. */
  list(): string[] {
    return [...this.guarded].flatMap(([orchestrator, guarded]) => {
      const { registry, intervals, timeouts } = orchestrator;
      const jobs = [...registry.getCronJobs().keys()].filter((name) => !guarded.has(name));
      const addedIntervals = registry.getIntervals().filter((name) => !(name in intervals));
      const addedTimeouts = registry.getTimeouts().filter((name) => !(name in timeouts));
      return [
        ...this.decorated('Interval', intervals),
        ...this.decorated('Timeout', timeouts),
        ...jobs.map((name) => `addCronJob("${name}")`),
        ...addedIntervals.map((name) => `addInterval("${name}")`),
        ...addedTimeouts.map((name) => `addTimeout("${name}")`),
      ];
    });
  }

  /** Only of the first, since an app may add one for each of its customers. */
  warnOfLaterJobs(): void {
    for (const { registry } of this.guarded.keys()) {
      afterEachCall(registry, 'addCronJob', (name) => {
        if (this.hasWarned) return;
        this.hasWarned = true;
        this.log.warn(
          `guardCron does not cover addCronJob("${name}"), or any other job added that way: it ` +
            `runs on every replica that adds it. ScheduleRegistry.add() runs a task on one.`,
        );
      });
    }
  }

  // The table is empty if the options of ScheduleModule turn this kind of timer off.
  private decorated(timer: TimerMethod['timer'], table: object): string[] {
    if (Object.keys(table).length === 0) return [];
    return this.methods
      .filter((method) => method.timer === timer)
      .map(({ provider, member }) => `@${timer} ${labelOf(provider.type, member)}`);
  }
}
