import { relative } from 'node:path';
import type { FactoryProvider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { Runtime } from '../coordination/runtime.js';
import type { OutboxTable } from '../outbox/table.js';
import type { SteeredQueues } from '../steering/queues.js';
import { Scheduler } from '../tasks/scheduler.js';
import { readStoredBacklog } from '../tasks/stored-backlog.js';
import { type Backlog, startTelemetry } from '../tasks/telemetry.js';
import { cliCommand, isPassive } from '../support/passive.js';
import { queueFinder } from './queue-finder.js';
import type { Settings } from './settings.js';
import type { StoreChoice } from './store-choice.js';
import {
  OUTBOX_TABLE,
  RUNTIME,
  SCHEDULER,
  SETTINGS,
  STEERED_QUEUES,
  STORE_CHOICE,
} from './tokens.js';

export const schedulerProvider: FactoryProvider<Scheduler> = {
  provide: SCHEDULER,
  inject: [RUNTIME, SETTINGS, ModulesContainer, STORE_CHOICE, OUTBOX_TABLE, STEERED_QUEUES],
  async useFactory(
    runtime: Runtime,
    settings: Settings,
    modules: ModulesContainer,
    choice: StoreChoice,
    outbox: OutboxTable | undefined,
    queues: SteeredQueues,
  ) {
    const tracing = await startTelemetry(runtime, {
      stored: () => readStoredBacklog(scheduler.stores[0]!),
      outbox: () => readOutboxBacklog(outbox),
      job: () => queues.backlogs(),
    });
    const host = {
      mail: settings.mail,
      commandEntry: settings.commandEntry,
      runsSchedule:
        ['run', 'work'].includes(cliCommand() ?? '') || (settings.enabled && !isPassive()),
      findQueue: queueFinder(modules),
    };
    const profile = {
      environment: settings.environment,
      isNamespaceExplicit: settings.options.namespace !== undefined,
      entry: relative(process.cwd(), process.argv[1] ?? ''),
      queuePrefix: choice.queuePrefix,
    };
    const scheduler: Scheduler = new Scheduler(runtime, { ...settings, tracing, profile }, host);
    return scheduler;
  },
};

async function readOutboxBacklog(table: OutboxTable | undefined): Promise<Backlog[]> {
  const rows = (await table?.backlog()) ?? [];
  return rows.map((row) => ({ ...row, name: row.target, count: row.waiting }));
}
