import type { ModulesContainer } from '@nestjs/core';
import type { Scheduler } from '../../tasks/scheduler.js';
import { SchedulingError } from '../../support/errors.js';
import { isPassive } from '../../support/passive.js';
import { makeSwitch } from '../compat/cron-job.js';
import {
  afterEachCall,
  disableJob,
  findOrchestrators,
  keysByOptions,
  type Orchestrator,
  unsupportedSchedule,
} from '../compat/schedule.js';
import { groupBy } from '../group-by.js';
import type { Provider } from '../providers.js';
import { listOf } from '../word-list.js';
import { type CronMethod, cronsAmong, findTimerMethods, hasMarkedTimer } from './cron-methods.js';
import { defineCronTasks } from './cron-tasks.js';
import type { GuardedCron } from './guarded-cron.js';
import { UnguardedTimers } from './unguarded-timers.js';

/** The guarded methods, by the names of their jobs in one `SchedulerRegistry`. */
type Guards = Map<string, GuardedCron>;

/**
 * Hands the guarded `@Cron` methods to our scheduler. It must be called after @nestjs/schedule has
 * found them and before it starts them. A method that it would not have run here stays stopped.
 * With `guardsAll` it returns what is left unguarded all the same.
 */
export function guardCrons(
  providers: readonly Provider[],
  modules: ModulesContainer,
  scheduler: Scheduler,
  guardsAll: boolean,
): UnguardedTimers | undefined {
  if (!guardsAll && !providers.some(hasMarkedTimer)) return undefined;
  const timers = findTimerMethods(providers);
  const methods = cronsAmong(timers);
  const guarded = methods.filter(({ marks }) => guardsAll || marks.length > 0);
  const tasks = defineCronTasks(guarded, scheduler);

  const guardsOf = new Map<Orchestrator, Guards>();
  for (const orchestrator of findOrchestrators(modules)) {
    const guards = matchJobs(orchestrator, methods, tasks);
    takeOver(orchestrator, guards, scheduler);
    guardsOf.set(orchestrator, guards);
  }
  warnOfIdleTasks([...tasks.values()], guardsOf, scheduler);
  return guardsAll ? new UnguardedTimers(timers, guardsOf, scheduler.runtime.log) : undefined;
}

// A job does not know its instance. Classes that inherit one @Cron share its options, and their
// jobs are in the order of their methods.
function matchJobs(
  orchestrator: Orchestrator,
  methods: readonly CronMethod[],
  tasks: ReadonlyMap<CronMethod, GuardedCron>,
): Guards {
  const guards: Guards = new Map();
  const methodsByOptions = groupBy(methods, ({ options }) => options);
  const jobs = keysByOptions(orchestrator);
  const isAnyKnown = [...jobs.keys()].some((options) => methodsByOptions.has(options));
  if (jobs.size > 0 && !isAnyKnown) throw unsupportedSchedule();

  for (const [options, keys] of jobs) {
    const crons = (methodsByOptions.get(options) ?? []).map((method) => tasks.get(method));
    // Before version 12, @nestjs/schedule makes one more job for each `useExisting` alias.
    if (keys.length > crons.length) checkAllOrNone(crons);
    keys.forEach((key, index) => {
      const cron = crons[index % crons.length];
      if (cron) guards.set(key, cron);
    });
  }
  return guards;
}

function checkAllOrNone(crons: readonly (GuardedCron | undefined)[]): void {
  const guarded = crons.find((cron) => cron !== undefined);
  if (!guarded || !crons.includes(undefined)) return;
  throw new SchedulingError(
    'INVALID_DECORATOR',
    `"${guarded.name}" shares an inherited @Cron with an unguarded class, and an alias hides ` +
      `which job is whose. Give the guarded method a @Cron of its own.`,
  );
}

function takeOver(orchestrator: Orchestrator, guards: Guards, scheduler: Scheduler): void {
  const { registry } = orchestrator;
  for (const [key, cron] of guards) disableJob(orchestrator, key, () => cron.runNow());
  const awaited = new Map(guards);
  afterEachCall(registry, 'addCronJob', (key, job) => {
    const cron = awaited.get(key);
    if (!cron) return;
    awaited.delete(key);
    makeSwitch(job, cron, scheduler.runtime);
    startAsPlanned(cron, scheduler, () => registry.getCronJobs().get(key) === job);
  });
}

function startAsPlanned(cron: GuardedCron, scheduler: Scheduler, isWanted: () => boolean): void {
  const { disabled, initialDelay = 0 } = cron.method.options;
  if (disabled) return;
  // The crontab command starts afresh each minute, so it would never get past the delay.
  if (initialDelay <= 0 || isPassive()) return cron.start();
  scheduler.runtime.clock.setTimer(() => isWanted() && cron.start(), initialDelay);
}

function warnOfIdleTasks(
  tasks: readonly GuardedCron[],
  guardsOf: ReadonlyMap<Orchestrator, Guards>,
  { runtime: { log } }: Scheduler,
): void {
  const taken = new Set([...guardsOf.values()].flatMap((guards) => [...guards.values()]));
  const idle = tasks.filter((cron) => !taken.has(cron)).map(({ name }) => `"${name}"`);
  if (idle.length === 0) return;
  if (guardsOf.size === 0) {
    log.warn(
      `The app does not import ScheduleModule.forRoot(), so no @Cron runs here, ${idle[0]} included.`,
    );
  } else if ([...guardsOf.keys()].some(({ runsCrons }) => runsCrons)) {
    log.warn(
      `@nestjs/schedule did not find the @Cron of ${listOf(idle)}, so that does not run. It ` +
        `misses a method that was bound or replaced on the instance. Use @Scheduled instead.`,
    );
  }
}
