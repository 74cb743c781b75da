import {
  Global,
  Inject,
  Logger,
  Module,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
  type Provider,
} from '@nestjs/common';
import {
  DiscoveryModule,
  DiscoveryService,
  LazyModuleLoader,
  ModulesContainer,
} from '@nestjs/core';
import { LockService } from '../coordination/lock-service.js';
import { Runtime } from '../coordination/runtime.js';
import { ScheduleRegistry } from '../tasks/registry/schedule-registry.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { StoredSchedules } from '../tasks/stored/stored-schedules.js';
import { SCHEDULING_STORE, type SchedulingStore } from '../stores/store.js';
import { SchedulingError } from '../support/errors.js';
import { SchedulingEvents } from '../support/events.js';
import { ModuleWatch } from './compat/lazy-modules.js';
import { treatUnknownTaskAsNotFound } from './compat/not-found.js';
import { controlsProvider } from './controls.js';
import { steeringProviders } from './job-lines.js';
import { jobProviders } from './jobs/index.js';
import { SchedulingLifecycleModule } from './lifecycle.module.js';
import { chooseNamespace } from './namespace.js';
import type { SchedulingOptions } from './options.js';
import { outboxProviders } from './outbox.js';
import { PassiveMode } from './passive-mode.js';
import { closeOnSignals } from './process-signals.js';
import { schedulerProvider } from './scheduler.provider.js';
import { readSettings, type Settings } from './settings.js';
import { checkStore, chooseStore, type StoreChoice } from './store-choice.js';
import { OPTIONS, RUNTIME, SCHEDULER, SETTINGS, STORE_CHOICE } from './tokens.js';

const providers = [
  {
    provide: PassiveMode,
    useFactory: (modules: ModulesContainer) => new PassiveMode(modules),
    inject: [ModulesContainer],
  },
  {
    provide: ModuleWatch,
    useFactory: (modules: ModulesContainer, loader: LazyModuleLoader) =>
      new ModuleWatch(modules, loader),
    inject: [ModulesContainer, LazyModuleLoader],
  },
  {
    provide: SETTINGS,
    useFactory: readSettings,
    // All that asks whether the process is passive waits for the settings, and so for the answer.
    inject: [{ token: OPTIONS, optional: true }, PassiveMode],
  },
  {
    provide: STORE_CHOICE,
    useFactory: chooseStore,
    inject: [SETTINGS, ModulesContainer],
  },
  {
    provide: SCHEDULING_STORE,
    useFactory: ({ store }: StoreChoice) => store,
    inject: [STORE_CHOICE],
  },
  {
    provide: RUNTIME,
    useFactory: createRuntime,
    inject: [SETTINGS, SCHEDULING_STORE, STORE_CHOICE],
  },
  schedulerProvider,
  {
    provide: ScheduleRegistry,
    useFactory: (scheduler: Scheduler) => new ScheduleRegistry(scheduler),
    inject: [SCHEDULER],
  },
  {
    provide: StoredSchedules,
    useFactory: (scheduler: Scheduler) => new StoredSchedules(scheduler),
    inject: [SCHEDULER],
  },
  {
    provide: LockService,
    useFactory: (runtime: Runtime) => new LockService(runtime),
    inject: [RUNTIME],
  },
  { provide: SchedulingEvents, useFactory: ({ events }: Runtime) => events, inject: [RUNTIME] },
  controlsProvider,
  ...jobProviders,
  ...steeringProviders,
  ...outboxProviders,
] satisfies Provider[];

/** Holds the library's providers. It is static, so Nest makes one however often it is imported. */
@Global()
@Module({ imports: [DiscoveryModule, SchedulingLifecycleModule], providers, exports: providers })
export class SchedulingCoreModule
  implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown
{
  private ignoreSignals: (() => void) | undefined;

  constructor(
    @Inject(RUNTIME) private readonly runtime: Runtime,
    @Inject(DiscoveryService) private readonly discovery: DiscoveryService,
  ) {
    treatUnknownTaskAsNotFound();
  }

  onModuleInit(): void {
    const given = this.discovery.getProviders().filter((wrapper) => wrapper.token === OPTIONS);
    if (given.every(({ instance }) => areSame(instance, given[0]!.instance))) return;
    throw new SchedulingError(
      'INVALID_OPTION',
      'SchedulingModule.forRoot() is imported more than once, with different options. ' +
        'It is global: keep the import in the root module and remove the others.',
    );
  }

  onApplicationBootstrap(): void {
    this.ignoreSignals ??= closeOnSignals(() => this.runtime.close());
  }

  async onApplicationShutdown(): Promise<void> {
    await this.runtime.close();
    this.ignoreSignals?.();
  }
}

async function createRuntime(
  settings: Settings,
  store: SchedulingStore,
  { bullPrefix }: StoreChoice,
): Promise<Runtime> {
  const { stores = {}, namespace } = settings.options;
  await checkStore('store', store);
  for (const [name, named] of Object.entries(stores)) await checkStore(`stores.${name}`, named);
  return new Runtime({
    ...settings,
    store,
    stores,
    namespace: chooseNamespace(namespace, [store, ...Object.values(stores)], bullPrefix),
    log: new Logger('Scheduling'),
  });
}

function areSame(one: SchedulingOptions = {}, other: SchedulingOptions = {}): boolean {
  const names = Object.keys({ ...one, ...other }) as (keyof SchedulingOptions)[];
  return names.every((name) => one[name] === other[name]);
}
