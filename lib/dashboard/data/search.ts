import type { Task } from '../../tasks/task.js';
import { inSlices } from '../../support/slices.js';

const texts = new WeakMap<Task, string>();

/** The tasks whose name, description, schedule or zone has every word of `search`, in any case. */
export async function findTasks(tasks: Task[], search: string): Promise<Task[]> {
  const words = fold(search).match(/\S+/g);
  if (!words) return tasks;

  // Putting thousands of schedules into words takes a while, the first time.
  await inSlices(
    tasks.filter((task) => !texts.has(task)),
    (slice) => slice.forEach((task) => texts.set(task, textOf(task))),
  );
  return tasks.filter((task) => words.every((word) => texts.get(task)!.includes(word)));
}

function textOf({ declaration: { name, description }, calendar }: Task): string {
  const parts = [name, description, calendar.describe(), calendar.expression, calendar.timezone];
  return fold(parts.join(' '));
}

function fold(text: string): string {
  return text.normalize('NFKC').toLowerCase();
}
