import type { ModulesContainer } from '@nestjs/core';
import type { Scheduler } from '../../scheduler/scheduler.js';
import { isPassive } from '../../support/passive.js';
import { identityOf } from '../invoke.js';
import type { Provider } from '../providers.js';
import { type CronMethod, findCronMethods, hasMarkedTimer } from './cron-methods.js';
import { makeSwitch } from './cron-switch.js';
import { GuardedCron } from './guarded-cron.js';
import {
  afterEachCall,
  type CronJob,
  findOrchestrators,
  type Orchestrator,
  type SchedulerRegistry,
} from './nest-schedule.js';

/** Each `@Cron` method, with what guards it if anything does. */
type Guards = Map<CronMethod, GuardedCron | undefined>;

/**
 * Hands the guarded `@Cron` methods to our scheduler. It must be called after @nestjs/schedule has
 * found them and before it starts them. A method that it would not have run here stays stopped.
 */
export function guardCrons(
  providers: Provider[],
  modules: ModulesContainer,
  scheduler: Scheduler,
  guardsAll: boolean,
): void {
  if (!guardsAll && !providers.some(hasMarkedTimer)) return;
  const guards = defineTasks(findCronMethods(providers, guardsAll), scheduler);
  const orchestrators = findOrchestrators(modules);
  for (const orchestrator of orchestrators) takeOver(orchestrator, guards, scheduler);

  const [example] = [...guards.values()].filter((cron) => cron !== undefined);
  if (example && orchestrators.length === 0) {
    scheduler.runtime.log.warn(
      `The app does not import ScheduleModule.forRoot(), so no @Cron runs here, "${example.name}" included.`,
    );
  }
}

function defineTasks(methods: CronMethod[], scheduler: Scheduler): Guards {
  const byInstance = new Map<unknown, Map<string, GuardedCron>>();
  const guardOf = (method: CronMethod): GuardedCron => {
    const { provider, member, options } = method;
    const own = byInstance.get(identityOf(provider)) ?? new Map<string, GuardedCron>();
    byInstance.set(identityOf(provider), own);
    if (!own.has(member)) {
      own.set(member, new GuardedCron(scheduler, method));
      own.get(member)!.define({ ...options, source: options.cronTime });
    }
    return own.get(member)!;
  };
  return new Map(methods.map((method) => [method, method.isGuarded ? guardOf(method) : undefined]));
}

function takeOver(orchestrator: Orchestrator, guards: Guards, scheduler: Scheduler): void {
  const { cronJobs, schedulerRegistry: registry } = orchestrator;
  // A job does not know its instance. Classes that inherit one @Cron share its options, and their
  // jobs are in the order of their methods.
  const keysByOptions = new Map<object, string[]>();
  for (const [key, { options }] of Object.entries(cronJobs)) {
    keysByOptions.set(options, [...(keysByOptions.get(options) ?? []), key]);
  }
  const awaited = new Map<string, GuardedCron>();
  for (const [{ options }, cron] of guards) {
    const key = keysByOptions.get(options)?.shift();
    if (key === undefined || !cron) continue;
    cronJobs[key] = { target: () => cron.runNow(), options: { ...options, disabled: true } };
    awaited.set(key, cron);
  }
  afterEachCall(registry, 'addCronJob', (key: string, job: CronJob) => {
    const cron = awaited.get(key);
    if (!cron) return;
    awaited.delete(key);
    makeSwitch(job, cron, scheduler.runtime);
    startAsPlanned(cron, scheduler, () => isRegistered(registry, key, job));
  });
}

function startAsPlanned(cron: GuardedCron, scheduler: Scheduler, isWanted: () => boolean): void {
  const { disabled, initialDelay = 0 } = cron.method.options;
  if (disabled) return;
  // The crontab command starts afresh each minute, so it would never get past the delay.
  if (initialDelay <= 0 || isPassive()) return cron.start();
  scheduler.runtime.clock.setTimer(() => isWanted() && cron.start(), initialDelay);
}

function isRegistered(registry: SchedulerRegistry, key: string, job: CronJob): boolean {
  return registry.getCronJobs().get(key) === job;
}
