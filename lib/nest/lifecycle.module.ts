import {
  Inject,
  Module,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { Scheduler } from '../tasks/scheduler.js';
import { settlesWithin, systemClock } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { cliCommand } from '../support/passive.js';
import { counted } from '../support/text.js';
import {
  checkContainer,
  isImportedByRoot,
  type Module as AppModule,
  startLastAndStopFirst,
} from './compat/container.js';
import { ModuleWatch } from './compat/lazy-modules.js';
import { refuseLazyGuards } from './cron/cron-methods.js';
import { guardCrons } from './cron/guard-crons.js';
import type { UnguardedTimers } from './cron/unguarded-timers.js';
import { Leaders } from './leader.js';
import { PassiveMode } from './passive-mode.js';
import { findProviders, type Provider } from './providers.js';
import type { Settings } from './settings.js';
import { storeCaveats } from './store-caveats.js';
import { StrayTasks } from './stray-tasks.js';
import { TaskDiscovery } from './task-discovery.js';
import { SCHEDULER, SETTINGS } from './tokens.js';
import { listOf } from './word-list.js';

/** A store that is down must not hold up the boot. */
const JOIN_WAIT_MS = SECOND;

/** Starts the scheduler after every other module has started, and drains it before any stops. */
@Module({})
export class SchedulingLifecycleModule
  implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy
{
  private readonly discovery: TaskDiscovery;
  private readonly strays: StrayTasks;
  private readonly leaders: Leaders;
  private unguarded: UnguardedTimers | undefined;
  // A microservice of Nest 11 calls both start-up hooks twice if the app calls `init()`.
  private initialized: Promise<void> | undefined;
  private hasBootstrapped = false;

  constructor(
    @Inject(SCHEDULER) private readonly scheduler: Scheduler,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(PassiveMode) private readonly passive: PassiveMode,
    @Inject(ModuleWatch) private readonly watch: ModuleWatch,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
  ) {
    checkContainer(modules);
    if (!isImportedByRoot(modules, SchedulingLifecycleModule)) throw loadedLazily();
    // A database pool that closed before the drain would fail runs.
    startLastAndStopFirst(modules, SchedulingLifecycleModule);
    this.discovery = new TaskDiscovery(scheduler);
    this.leaders = new Leaders(scheduler);
    this.strays = new StrayTasks(scheduler.runtime, (providers) => this.add(providers));
  }

  onModuleInit(): Promise<void> {
    return (this.initialized ??= this.initialize());
  }

  async onApplicationBootstrap(): Promise<void> {
    if (this.hasBootstrapped) return;
    this.hasBootstrapped = true;
    const { scheduler, settings, passive } = this;
    passive.endBoot();
    if (passive.isOn && cliCommand() !== 'repl') return;
    // `enabled: false` keeps an app's web process from scheduling. `work` is there to do just that.
    const isEnabled = !passive.isOn && (settings.enabled || cliCommand() === 'work');
    const waitsUntil = systemClock.monotonic() + JOIN_WAIT_MS;
    const caveats = passive.isOn ? [] : await storeCaveats(scheduler.runtime, JOIN_WAIT_MS);
    scheduler.runtime.log.log(this.bootLine(isEnabled, caveats));
    if (passive.isOn) return;
    this.unguarded?.warnOfLaterJobs();
    const joined = scheduler.join(isEnabled ? 'scheduler' : 'observer');
    if (isEnabled) void joined.then(() => this.leaders.start());
    // The other replicas' tasks should be known by the first request. A test's clock would not move.
    const leftMs = waitsUntil - systemClock.monotonic();
    if (settings.clock === systemClock) await settlesWithin(systemClock, leftMs, joined);
  }

  onModuleDestroy(): Promise<void> {
    return this.scheduler.runtime.drain();
  }

  private async initialize(): Promise<void> {
    // A module is often loaded for a request, whose context its tasks must not inherit.
    const modules = this.watch.subscribe(async (loaded) => {
      await outsideContext(() => this.addTasksOf(loaded));
    });
    const providers = await this.addTasksOf(modules);
    this.unguarded = guardCrons(providers, this.modules, this.scheduler, this.settings.guardCron);
    this.passive.disableCronJobs();
  }

  private async addTasksOf(modules: readonly AppModule[]): Promise<Provider[]> {
    const providers = findProviders(modules);
    refuseLazyGuards(providers.filter(({ wrapper }) => this.watch.isLazy(wrapper.host!)));
    this.strays.check(modules, providers);
    await this.add(providers);
    return providers;
  }

  private async add(providers: readonly Provider[]): Promise<void> {
    await this.discovery.add(providers);
    this.leaders.add(providers);
  }

  private bootLine(isEnabled: boolean, caveats: readonly string[]): string {
    const { local: tasks, runtime } = this.scheduler;
    const handlers = this.scheduler.handlers.runHere().length;
    const { store, namespace } = runtime.settings;
    const unguarded = (!this.passive.isOn && this.unguarded?.list()) || [];
    return (
      counted(tasks.size, 'task') +
      (handlers > 0 ? ` and ${counted(handlers, 'handler')} of stored schedules` : '') +
      ` on the ${store.name} store, ` +
      `namespace "${namespace}", zone ${this.settings.timezone}` +
      (isEnabled ? '' : ', timers off') +
      (unguarded.length > 0 ? `. Not guarded, so on every replica: ${listOf(unguarded)}` : '') +
      caveats.map((caveat) => `. ${caveat}`).join('')
    );
  }
}

function loadedLazily(): SchedulingError {
  return new SchedulingError(
    'INVALID_OPTION',
    'SchedulingModule.forRoot() is in a lazily loaded module, which Nest neither starts nor ' +
      'stops, so no task would run. Import it in the root module.',
  );
}
