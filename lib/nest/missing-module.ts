import { Inject, Logger } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { allWrappersOf } from './compat/container.js';
import { SCHEDULER } from './tokens.js';

const MODULES_PROPERTY = Symbol.for('nestjs-scheduling:modules');

/** So that each app is searched, and warned, once. */
const checkedApps = new WeakSet<ModulesContainer>();

/**
 * Has Nest show us the app that constructs a class, in case it lacks our module. That is only a
 * warning: a unit test, or an app that shares the class with a worker, lacks it on purpose.
 */
export function warnIfModuleIsMissing(prototype: object, label: string): void {
  if (MODULES_PROPERTY in prototype) return;
  Object.defineProperty(prototype, MODULES_PROPERTY, {
    set: (modules: unknown) => checkApp(modules, label),
  });
  Inject(ModulesContainer)(prototype, MODULES_PROPERTY);
}

function checkApp(modules: unknown, label: string): void {
  // A library that mocks every dependency passes something else.
  if (!(modules instanceof ModulesContainer) || checkedApps.has(modules)) return;
  checkedApps.add(modules);
  if (allWrappersOf([...modules.values()]).some(({ token }) => token === SCHEDULER)) return;
  new Logger('Scheduling').warn(
    `${label} has no effect, nor has any other task decorator, because this app does not ` +
      `import SchedulingModule.forRoot(). Import it in the root module.`,
  );
}
