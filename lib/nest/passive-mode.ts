import type { OnModuleInit, Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { ignore } from '../support/contain.js';
import { isPassive } from '../support/passive.js';
import {
  afterEachCall,
  type CronJob,
  findOrchestrators,
  type SchedulerRegistry,
} from './cron/nest-schedule.js';
import { wrappersNamed } from './providers.js';

interface Runner {
  run(): Promise<void>;
}

/**
 * Keeps queue workers and the timers of @nestjs/schedule from starting in a passive process. They
 * are still created and registered, so the app's code finds what it expects.
 */
export class PassiveMode implements OnModuleInit {
  readonly isOn = isPassive();
  private isBooting = true;

  // A queue's `processors` option starts its workers while Nest is still making providers.
  constructor(private readonly modules: ModulesContainer) {
    if (!this.isOn) return;
    for (const { metatype } of wrappersNamed(modules, 'BullModule', 'BullExplorer')) {
      const workerClass = (metatype as unknown as { _workerClass: Type<Runner> })._workerClass;
      holdBackWorkers(workerClass.prototype as Runner);
    }
  }

  onModuleInit(): void {
    if (!this.isOn) return;
    for (const { schedulerRegistry } of findOrchestrators(this.modules)) {
      this.silence(schedulerRegistry);
    }
  }

  /** For when every `@Cron` has been found. A job that starts on its very tick fires at once. */
  disableCronJobs(): void {
    if (!this.isOn) return;
    for (const { cronJobs } of findOrchestrators(this.modules)) {
      for (const job of Object.values(cronJobs)) job.options = { ...job.options, disabled: true };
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

// On the class, since a worker calls `run` from its constructor, and again from `resume`.
function holdBackWorkers(prototype: Runner | null): void {
  if (!prototype?.run) return;
  holdBackWorkers(Object.getPrototypeOf(prototype) as Runner | null);
  const { run } = prototype;
  prototype.run = function (this: Runner) {
    return isPassive() ? Promise.resolve() : run.call(this);
  };
}

function stopForGood(job: CronJob): void {
  void job.stop();
  job.start = ignore;
}
