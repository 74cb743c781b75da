import type { OnApplicationBootstrap, OnApplicationShutdown, Provider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { Runtime } from '../coordination/runtime.js';
import { Outbox, type OutboxParts } from '../outbox/outbox.js';
import type { QueueTarget } from '../outbox/queue-target.js';
import { Relay } from '../outbox/relay.js';
import { ScheduleTarget } from '../outbox/schedule-target.js';
import { OutboxTable } from '../outbox/table.js';
import { databaseOf } from '../stores/sql/database.js';
import type { SchedulingStore } from '../stores/store.js';
import { realClock, settlesWithin, systemClock } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { isPassive } from '../support/passive.js';
import { StoredSchedules } from '../tasks/stored/stored-schedules.js';
import { allWrappersOf, dependenciesOf } from './compat/container.js';
import { OutboxQueues } from './outbox-queues.js';
import type { Settings } from './settings.js';
import { OUTBOX_TABLE, RUNTIME, SETTINGS } from './tokens.js';

/** A database that is down must not hold up the boot. */
const OPEN_WAIT_MS = SECOND;
const LOOK_AGAIN_MS = 30 * SECOND;
const DATABASES = "postgresStore(...) or mysqlStore(...) on the app's own database";

/** Starts the relay in an app that has an outbox, and does nothing in any other. */
class OutboxHost implements OutboxParts, OnApplicationBootstrap, OnApplicationShutdown {
  readonly scheduleTarget: ScheduleTarget;
  private readonly queues: OutboxQueues;
  private started: Relay | undefined;

  constructor(
    private readonly table: OutboxTable | undefined,
    private readonly runtime: Runtime,
    private readonly settings: Settings,
    private readonly modules: ModulesContainer,
    schedules: StoredSchedules,
  ) {
    this.scheduleTarget = new ScheduleTarget(schedules);
    this.queues = new OutboxQueues(modules);
  }

  queueTarget(queue: unknown): QueueTarget {
    return this.queues.find(queue);
  }

  relay(): Relay {
    if (this.started) return this.started;
    const { table, runtime, settings } = this;
    if (!table) {
      const message = `The Outbox has no database. Give SchedulingModule "outbox": ${DATABASES}.`;
      throw new SchedulingError('STORE_REQUIRED', message);
    }
    const targets = () => [...this.queues.all(), this.scheduleTarget];
    this.started = new Relay(runtime, storeOf(settings, runtime), table, targets);
    // A command or the REPL hands over only what it has dispatched itself.
    if (!isPassive()) this.started.startWatching();
    return this.started;
  }

  async onApplicationBootstrap(): Promise<void> {
    const { table, settings } = this;
    // A test cluster has put memory in the place of the store.
    if (!table && settings.clock !== systemClock) return;
    if (settings.options.outbox === undefined && !this.isInjected()) return void this.startIfUsed();
    this.relay();
    // Later every connection of the app's pool could be in a transaction that waits for the table.
    await settlesWithin(realClock, OPEN_WAIT_MS, table!.open());
  }

  async onApplicationShutdown(): Promise<void> {
    await this.started?.close();
  }

  private isInjected(): boolean {
    return allWrappersOf([...this.modules.values()]).some((wrapper) =>
      dependenciesOf(wrapper).some(
        ({ token, instance }) => token === Outbox && instance instanceof Outbox,
      ),
    );
  }

  /** Rows may be left by the last release, or by code that gets the `Outbox` without injecting it. */
  private async startIfUsed(): Promise<void> {
    const { workload } = this.runtime;
    if (isPassive() || workload.isStopping) return;
    try {
      if ((await this.table?.exists()) && !workload.isStopping) this.relay();
    } catch {
      realClock.setTimer(() => void this.startIfUsed(), LOOK_AGAIN_MS);
    }
  }
}

function storeOf({ options }: Settings, runtime: Runtime): SchedulingStore {
  return options.outbox ?? runtime.settings.store;
}

function createTable(settings: Settings, runtime: Runtime): OutboxTable | undefined {
  const database = databaseOf(storeOf(settings, runtime));
  if (database) return new OutboxTable(database, runtime.settings.namespace);
  if (settings.options.outbox === undefined) return undefined;
  // The value is not shown, since it may be a URL with a password.
  throw new SchedulingError('INVALID_OPTION', `SchedulingModule: "outbox" must be ${DATABASES}.`);
}

/** The root module's providers for the outbox. */
export const outboxProviders: Provider[] = [
  { provide: OUTBOX_TABLE, inject: [SETTINGS, RUNTIME], useFactory: createTable },
  {
    provide: OutboxHost,
    inject: [OUTBOX_TABLE, RUNTIME, SETTINGS, ModulesContainer, StoredSchedules],
    useFactory: (...parts: ConstructorParameters<typeof OutboxHost>) => new OutboxHost(...parts),
  },
  { provide: Outbox, inject: [OutboxHost], useFactory: (host: OutboxHost) => new Outbox(host) },
];
