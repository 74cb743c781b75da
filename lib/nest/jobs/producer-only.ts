import { Logger, type OnApplicationShutdown, type OnModuleDestroy } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { Runtime } from '../../locks/runtime.js';
import { memoryStore } from '../../stores/memory.js';
import { systemClock } from '../../support/clock.js';
import { SECOND } from '../../support/duration.js';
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

  onModuleDestroy(): Promise<void> {
    return this.runtime.drain();
  }

  onApplicationShutdown(): Promise<void> {
    return this.runtime.close();
  }
}
