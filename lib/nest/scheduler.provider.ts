import type { FactoryProvider } from '@nestjs/common';
import type { Runtime } from '../locks/runtime.js';
import { Scheduler } from '../scheduler/scheduler.js';
import { startTelemetry } from '../scheduler/telemetry.js';
import type { Settings } from './settings.js';
import { RUNTIME, SCHEDULER, SETTINGS } from './tokens.js';

export const schedulerProvider: FactoryProvider<Scheduler> = {
  provide: SCHEDULER,
  inject: [RUNTIME, SETTINGS],
  async useFactory(runtime: Runtime, settings: Settings) {
    const wrappers = [...(await startTelemetry(runtime.events)), ...settings.wrappers];
    return new Scheduler(runtime, { ...settings, wrappers });
  },
};
