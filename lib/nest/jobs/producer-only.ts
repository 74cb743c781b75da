import {
  Logger,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type Type,
} from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { Runtime } from '../../coordination/runtime.js';
import { memoryStore } from '../../stores/memory.js';
import { systemClock } from '../../support/clock.js';
import { SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import type { Declarations } from './declarations.js';
import { isRouter } from './job-router.js';
import { JobsHost } from './jobs-host.js';

const hosts = new WeakMap<ModulesContainer, ProducerOnlyHost>();

/** Serves an app with `forFeature()` and no `forRoot()`. Its dispatches need only the queue. */
export class ProducerOnlyHost extends JobsHost implements OnModuleDestroy, OnApplicationShutdown {
  private readonly runtime = new Runtime({
    store: memoryStore(),
    stores: {},
    namespace: 'producer',
    leaseMs: 30 * SECOND,
    shutdownTimeoutMs: 25 * SECOND,
    clock: systemClock,
    log: new Logger('Scheduling'),
  });

  /** One host for all the `forFeature()` imports of an app. */
  static of(modules: ModulesContainer): ProducerOnlyHost {
    const existing = hosts.get(modules);
    if (existing) return existing;
    const host = new ProducerOnlyHost(modules);
    hosts.set(modules, host);
    host.start(host.runtime);
    return host;
  }

  // This host's store is in memory, so a lock taken in it would exclude no other replica.
  protected override declarationsOf(type: Type): Declarations {
    const declarations = super.declarationsOf(type);
    const { processor, methods } = declarations;
    const policy = processor?.table.all[0] ?? [...methods.values()][0]?.all[0];
    if (!policy && !isRouter(type)) return declarations;
    throw new SchedulingError(
      'INVALID_DECORATOR',
      `${policy?.label ?? type.name} needs SchedulingModule.forRoot(), because this app provides the class. ` +
        `forFeature() alone serves an app that only dispatches.`,
    );
  }

  onModuleDestroy(): Promise<void> {
    return this.runtime.drain();
  }

  onApplicationShutdown(): Promise<void> {
    return this.runtime.close();
  }
}
