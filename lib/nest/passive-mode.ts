import type { OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { ignore } from '../support/contain.js';
import { announceCliCommand, isPassive } from '../support/passive.js';
import { holdBackWorkers } from './compat/bullmq.js';
import { exitWithFailureOnThrow } from './compat/nest-commander.js';
import { isRepl } from './compat/repl.js';
import { afterEachCall, disableJob, findOrchestrators } from './compat/schedule.js';
import type { CronJob, SchedulerRegistry } from './cron/nest-schedule.js';

/**
 * Keeps queue workers and the timers of @nestjs/schedule from starting in a passive process. They
 * are still created and registered, so the app's code finds what it expects.
 */
export class PassiveMode implements OnModuleInit {
  readonly isOn: boolean;
  private isBooting = true;

  // A queue's `processors` option starts its workers while Nest is still making providers.
  constructor(private readonly modules: ModulesContainer) {
    if (isRepl()) announceCliCommand('repl');
    this.isOn = isPassive();
    if (this.isOn) holdBackWorkers(modules, isPassive);
  }

  onModuleInit(): void {
    if (!this.isOn) return;
    exitWithFailureOnThrow(this.modules);
    for (const { registry } of findOrchestrators(this.modules)) this.silence(registry);
  }

  /** For when every `@Cron` has been found. A job that starts on its very tick fires at once. */
  disableCronJobs(): void {
    if (!this.isOn) return;
    for (const orchestrator of findOrchestrators(this.modules)) {
      for (const key of Object.keys(orchestrator.cronJobs)) disableJob(orchestrator, key);
    }
  }

  /** Timers that are registered from now on belong to the command, which may be waiting for them. */
  endBoot(): void {
    this.isBooting = false;
  }

  private silence(registry: SchedulerRegistry): void {
    for (const job of registry.getCronJobs().values()) stopForGood(job);
    for (const name of registry.getIntervals()) clearInterval(registry.getInterval(name));
    for (const name of registry.getTimeouts()) clearTimeout(registry.getTimeout(name));
    const clear = (_name: string, timer: NodeJS.Timeout): void => {
      if (this.isBooting) clearTimeout(timer);
    };
    afterEachCall(registry, 'addCronJob', (_name: string, job: CronJob) => stopForGood(job));
    afterEachCall(registry, 'addInterval', clear);
    afterEachCall(registry, 'addTimeout', clear);
  }
}

function stopForGood(job: CronJob): void {
  void job.stop();
  job.start = ignore;
}
