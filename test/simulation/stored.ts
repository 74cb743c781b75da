import type { StoredContext } from '../../lib/tasks/stored/handler-builder.js';
import type { TaskDraft } from '../../lib/tasks/definition/task-draft.js';
import { HANDLERS, startOf } from '../faults/stored-edits.js';
import type { Library } from './library.js';
import type { Work } from './work.js';

const LONGEST_RUN_MS = 2500;

/** The handlers of the stored schedules. A run that is told to stop throws, so that a timer is resumed. */
export function handlerDrafts({ handlerDraft }: Library, work: Work): TaskDraft[] {
  const handle = async (context: StoredContext<number>) => {
    await work.take(startOf(context), LONGEST_RUN_MS, context.signal);
    context.signal.throwIfAborted();
  };
  return HANDLERS.map((name) =>
    handlerDraft(name, { origin: name, perform: (run) => handle(run.context as never) }).configure(
      (handler) => handler.whenOverlapping(name),
    ),
  );
}
