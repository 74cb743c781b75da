import { setTimeout as pause } from 'node:timers/promises';
import { ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { boot } from '../support/app.js';

/** A class `Tasks` whose method `handle` has `decorators`, listed from the top. */
export function decorated(decorators, handler = (_context) => {}) {
  class Tasks {
    handle(context?) {
      return handler(context);
    }
  }
  const plain = Object.getOwnPropertyDescriptor(Tasks.prototype, 'handle');
  const descriptor = Reflect.decorate(decorators, Tasks.prototype, 'handle', plain);
  Object.defineProperty(Tasks.prototype, 'handle', descriptor);
  return Tasks;
}

/** Boots an app that also imports @nestjs/schedule. `timers` is its `SchedulerRegistry`. */
export async function replica(providers, options = {}) {
  const booted = await boot(providers, { imports: [ScheduleModule.forRoot()], ...options });
  return { ...booted, timers: booted.app.get(SchedulerRegistry) };
}

/** Long enough for an every-second timer of `cron` to show itself, if there is one. */
export const settleRealTimers = () => pause(1200);
