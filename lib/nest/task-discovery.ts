import { Schedule } from '../scheduler/definition/schedule.js';
import { TaskDraft } from '../scheduler/definition/task-draft.js';
import type { Scheduler } from '../scheduler/scheduler.js';
import { identityOf, invoker } from './invoke.js';
import type { Mark } from './marks.js';
import { isTaskMethod, labelOf, misplaced, type Provider } from './providers.js';
import { applyGuards, scheduleOf } from './task-marks.js';

/** Adds the tasks that the app's providers and controllers declare. */
export async function discoverTasks(providers: Provider[], scheduler: Scheduler): Promise<void> {
  const drafts: TaskDraft[][] = [];
  for (const provider of distinct(providers)) {
    for (const mark of provider.marks) {
      drafts.push(await draftsOf(provider, mark, scheduler));
    }
  }
  scheduler.add(drafts.flat());
}

async function draftsOf(
  provider: Provider,
  mark: Mark,
  scheduler: Scheduler,
): Promise<TaskDraft[]> {
  const { decorator, member } = mark;
  if (!['Scheduled', 'DefineSchedule', 'OnOneServer'].includes(decorator)) return [];
  if (member === undefined) {
    throw misplaced(provider.type, mark, 'has no effect on a class. Put it on a method.');
  }
  if (decorator === 'Scheduled') return [methodDraft(provider, member, mark)];
  if (decorator === 'OnOneServer') {
    if (isTaskMethod(provider, member)) return [];
    throw misplaced(
      provider.type,
      mark,
      'has no effect without @Scheduled or @Cron. Add one, or remove it.',
    );
  }
  const scope = scheduler.scope(labelOf(provider.type, member));
  await invoker(provider, member)(new Schedule(scope));
  return scope.drafts;
}

function methodDraft(provider: Provider, member: string | symbol, mark: Mark): TaskDraft {
  const label = labelOf(provider.type, member);
  const invoke = invoker(provider, member);
  const draft = new TaskDraft({
    kind: 'method',
    defaultName: label,
    origin: label,
    perform: (run) => invoke(run.context),
  });
  return draft
    .configure(scheduleOf(provider, mark))
    .configure((task) => applyGuards(provider, member, task));
}

/** One instance that is provided under several tokens counts once. */
function distinct(providers: Provider[]): Provider[] {
  return [...new Map(providers.map((provider) => [identityOf(provider), provider])).values()];
}
