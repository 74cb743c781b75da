import type { Pattern } from './calendars.js';

/** The next `count` runs of the pattern at an index. Patterns are parsed beforehand, once. */
export type NextRuns = (pattern: number, from: Date, count: number) => Date[];

export const CALCULATORS = {
  async ours(patterns) {
    const { ScheduleRegistry, SchedulingModule } = await import('nestjs-scheduling');
    const { taskProvider } = await import('../schedulers/ours.js');
    const { bootApp } = await import('./app.js');
    const tasks = patterns.map((one, index) => ({ ...one, index, name: `t${index}`, seconds: [] }));
    const app = await bootApp({
      imports: [SchedulingModule.forRoot({ enabled: false })],
      providers: [taskProvider(tasks, () => {})],
    });
    const registry = app.get(ScheduleRegistry);
    return (pattern, from, count) => registry.nextRuns(tasks[pattern]!.name, { from, count });
  },

  async croner(patterns) {
    const { Cron } = await import('croner');
    const parsed = patterns.map(({ cron, timezone }) => new Cron(cron, { timezone }));
    return (pattern, from, count) => parsed[pattern]!.nextRuns(count, from);
  },

  async cron(patterns) {
    const { CronTime } = await import('cron');
    const parsed = patterns.map(({ cron, timezone }) => new CronTime(cron, timezone));
    return (pattern, from, count) => {
      const time = parsed[pattern]!;
      let at = from;
      return Array.from(
        { length: count },
        () => (at = time.getNextDateFrom(at, time.timeZone).toJSDate()),
      );
    };
  },

  async 'cron-parser'(patterns) {
    const { CronExpressionParser } = await import('cron-parser');
    const parsed = patterns.map(({ cron, timezone: tz }) =>
      CronExpressionParser.parse(cron, { tz }),
    );
    return (pattern, from, count) => {
      const expression = parsed[pattern]!;
      expression.reset(from);
      return expression.take(count).map((date) => date.toDate());
    };
  },
} satisfies Record<string, (patterns: Pattern[]) => Promise<NextRuns>>;
