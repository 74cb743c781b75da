import type { Configure, TaskBuilder } from '../tasks/definition/task-builder.js';
import type { Duration } from '../support/duration.js';
import { naming } from '../support/errors.js';
import { checkOptions, checkValue } from '../support/options.js';
import { isTrigger, type Mark } from './marks.js';
import { labelOf, misplaced, type Provider } from './providers.js';
import type { ScheduledOptions } from './task-decorators.js';

/** What `@Scheduled` says. */
export function scheduleOf({ type }: Provider, mark: Mark): Configure {
  const [schedule, options = {}] = mark.args as [string | Configure, ScheduledOptions?];
  naming(`Task "${options?.name ?? labelOf(type, mark.member)}"`, () => {
    const isSchedule = typeof schedule === 'string' || typeof schedule === 'function';
    checkValue(isSchedule, 'Its schedule', 'a cron expression or (s) => s.daily()', schedule);
    checkOptions('@Scheduled', options, ['name', 'timezone']);
  });
  return (task) => {
    if (options.name !== undefined) task.name(options.name);
    if (options.timezone !== undefined) task.timezone(options.timezone);
    return typeof schedule === 'string' ? task.cron(schedule) : schedule(task);
  };
}

/** Applies the other decorators on a task's method, after its schedule. */
export function applyGuards(provider: Provider, member: Mark['member'], task: TaskBuilder): void {
  for (const mark of provider.marksOn(member)) {
    if (isTrigger(mark)) continue;
    const refuse = (why: string): Error => misplaced(provider.type, mark, why);
    if (mark.decorator === 'OnOneServer') {
      if (task.settings.onEveryServer) throw refuse('contradicts onEveryServer(). Remove one.');
    } else if (mark.decorator === 'WithoutOverlapping' || mark.decorator === 'ShouldBeUnique') {
      if (task.settings.allowsOverlap) throw refuse('contradicts allowOverlapping(). Remove one.');
      const label = task.settings.name ?? labelOf(provider.type, member);
      task.withoutOverlapping(naming(`Task "${label}"`, () => capOf(mark)));
      const { via } = (mark.args[0] ?? {}) as { via?: string };
      if (via !== undefined) task.useStore(via);
    } else {
      throw refuse('has no meaning on a scheduled task. Remove it, or move it to another method.');
    }
  }
}

function capOf({ decorator, args: [options = {}] }: Mark): Duration | undefined {
  const capOption = decorator === 'WithoutOverlapping' ? 'expiresAt' : 'uniqueFor';
  checkOptions(`@${decorator} on a task`, options, [capOption, 'via']);
  return (options as Record<string, Duration | undefined>)[capOption];
}
