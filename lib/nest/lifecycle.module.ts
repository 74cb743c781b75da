import {
  Inject,
  Module,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryModule, DiscoveryService, ModulesContainer } from '@nestjs/core';
import type { Scheduler } from '../scheduler/scheduler.js';
import { cliCommand } from '../support/passive.js';
import { guardCrons } from './cron/guard-crons.js';
import { PassiveMode } from './passive-mode.js';
import { findProviders } from './providers.js';
import type { Settings } from './settings.js';
import { discoverTasks } from './task-discovery.js';
import { SCHEDULER, SETTINGS } from './tokens.js';

/** Starts the scheduler after every other module has started, and drains it before any stops. */
@Module({ imports: [DiscoveryModule] })
export class SchedulingLifecycleModule
  implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy
{
  constructor(
    @Inject(SCHEDULER) private readonly scheduler: Scheduler,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(DiscoveryService) private readonly discovery: DiscoveryService,
    @Inject(PassiveMode) private readonly passive: PassiveMode,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
  ) {
    // Nest starts modules by falling distance from the root and stops them in reverse. It has no
    // public way to go first, and a database pool that closed before the drain would fail runs.
    for (const module of modules.values()) {
      if (module.metatype === SchedulingLifecycleModule) module.distance = -1;
    }
  }

  async onModuleInit(): Promise<void> {
    const providers = findProviders(this.discovery);
    await discoverTasks(providers, this.scheduler);
    guardCrons(providers, this.modules, this.scheduler, this.settings.guardCron);
    this.passive.disableCronJobs();
  }

  onApplicationBootstrap(): void {
    const { scheduler, settings, passive } = this;
    passive.endBoot();
    if (passive.isOn) return;
    // `enabled: false` keeps an app's web process from scheduling. `work` is there to do just that.
    const isEnabled = settings.enabled || cliCommand() === 'work';
    const { store, namespace } = scheduler.runtime.settings;
    const tasks = `${scheduler.tasks.size} ${scheduler.tasks.size === 1 ? 'task' : 'tasks'}`;
    scheduler.runtime.log.log(
      `${tasks} on the ${store.name} store, namespace "${namespace}", zone ${settings.timezone}` +
        (isEnabled ? '' : ', timers off'),
    );
    if (isEnabled) scheduler.start();
  }

  onModuleDestroy(): Promise<void> {
    return this.scheduler.runtime.drain();
  }
}
