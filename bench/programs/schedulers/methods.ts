import type { Type } from '@nestjs/common';
import type { TaskSpec } from './workload.js';

/** A provider with one method for each task, as if they had been written out. */
export function classWithMethods(
  tasks: TaskSpec[],
  body: (task: TaskSpec) => void,
  decoratorFor?: (task: TaskSpec) => MethodDecorator,
): Type {
  class Tasks {}
  for (const task of tasks) {
    const method = { value: () => body(task), writable: true, configurable: true };
    Object.defineProperty(Tasks.prototype, task.name, method);
    decoratorFor?.(task)(Tasks.prototype, task.name, method);
  }
  return Tasks;
}
