import type { FactoryProvider } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { Runtime } from '../locks/runtime.js';
import { Scheduler } from '../scheduler/scheduler.js';
import { startTelemetry } from '../scheduler/telemetry.js';
import { cliCommand, isPassive } from '../support/passive.js';
import { queueFinder } from './queue-finder.js';
import type { Settings } from './settings.js';
import { RUNTIME, SCHEDULER, SETTINGS } from './tokens.js';

export const schedulerProvider: FactoryProvider<Scheduler> = {
  provide: SCHEDULER,
  inject: [RUNTIME, SETTINGS, ModulesContainer],
  async useFactory(runtime: Runtime, settings: Settings, modules: ModulesContainer) {
    const wrappers = [...(await startTelemetry(runtime.events)), ...settings.wrappers];
    const host = {
      mail: settings.mail,
      commandEntry: settings.commandEntry,
      runsSchedule:
        ['run', 'work'].includes(cliCommand() ?? '') || (settings.enabled && !isPassive()),
      findQueue: queueFinder(modules),
    };
    return new Scheduler(runtime, { ...settings, wrappers }, host);
  },
};
