import { Schedule } from '../tasks/definition/schedule.js';
import type { Configure } from '../tasks/definition/task-builder.js';
import { TaskDraft } from '../tasks/definition/task-draft.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { handlerDraft } from '../tasks/stored/handler.js';
import { ignore } from '../support/contain.js';
import { naming, SchedulingError } from '../support/errors.js';
import { readFunction } from '../support/options.js';
import { checkDefaultName, codeOf } from './default-name.js';
import { identityOf, invoker } from './invoke.js';
import { isTaskMark, type Mark } from './marks.js';
import { isTaskMethod, labelOf, misplaced, moduleOf, type Provider, tokenOf } from './providers.js';
import { applyGuards, scheduleOf } from './task-marks.js';

/** Adds the tasks that the app's providers and controllers declare. */
export class TaskDiscovery {
  /** One instance that is provided under several tokens counts once. */
  private readonly instances = new Set<unknown>();
  private readonly scheduledClasses = new Map<Provider['type'], Provider>();

  constructor(private readonly scheduler: Scheduler) {}

  async add(providers: readonly Provider[]): Promise<void> {
    const drafts: TaskDraft[][] = [];
    for (const provider of providers) {
      const marks = provider.marks.filter(isTaskMark);
      if (marks.length === 0 || this.instances.has(identityOf(provider))) continue;
      this.instances.add(identityOf(provider));
      for (const mark of marks) drafts.push(await this.draftsOf(provider, mark));
    }
    this.scheduler.add(drafts.flat());
  }

  private async draftsOf(provider: Provider, mark: Mark): Promise<TaskDraft[]> {
    const { decorator, member } = mark;
    if (member === undefined) {
      throw misplaced(provider.type, mark, 'has no effect on a class. Put it on a method.');
    }
    if (decorator === 'Scheduled') {
      this.checkIsProvidedOnce(provider, member);
      return [methodDraft(provider, member, mark)];
    }
    if (decorator === 'OnSchedule') return [onScheduleDraft(provider, member, mark)];
    if (decorator === 'OnOneServer') {
      if (isTaskMethod(provider, member)) return [];
      throw misplaced(
        provider.type,
        mark,
        'has no effect without @Scheduled or @Cron. Add one, or remove it. If the method has a ' +
          '@Cron, move that to the top: a decorator above it hides it from @nestjs/schedule.',
      );
    }
    const scope = this.scheduler.scope(labelOf(provider.type, member));
    await invoker(provider, member)([new Schedule(scope)]);
    return scope.drafts;
  }

  private checkIsProvidedOnce(provider: Provider, member: string | symbol): void {
    const first = this.scheduledClasses.get(provider.type) ?? provider;
    this.scheduledClasses.set(provider.type, first);
    if (first === provider) return;
    const [one, other] = [first, provider].map(
      ({ wrapper }) => `"${tokenOf(wrapper)}" in ${moduleOf(wrapper)}`,
    );
    throw new SchedulingError(
      'DUPLICATE_TASK_NAME',
      `@Scheduled on ${labelOf(provider.type, member)} would make two tasks of one name, because ` +
        `its class is provided as ${one} and as ${other}. Provide it once and export it, or ` +
        `have each instance name its own task in a @DefineSchedule() method.`,
    );
  }
}

function methodDraft(provider: Provider, member: string | symbol, mark: Mark): TaskDraft {
  const label = labelOf(provider.type, member);
  const invoke = invoker(provider, member);
  const draft = new TaskDraft({
    kind: 'method',
    defaultName: label,
    origin: label,
    code: codeOf(provider.type, member),
    perform: (run) => invoke([run.context], run.lease),
  });
  return draft.configure(scheduleOf(provider, mark)).configure((task) => {
    if (task.settings.name === undefined) checkDefaultName(provider.type, member, 'Scheduled');
    applyGuards(provider, member, task);
  });
}

function onScheduleDraft(provider: Provider, member: string | symbol, mark: Mark): TaskDraft {
  const [name, configure = ignore] = mark.args as [string, Configure?];
  const origin = labelOf(provider.type, member);
  const invoke = invoker(provider, member);
  const draft = naming(`@OnSchedule on ${origin}`, () => {
    readFunction('Its second argument', configure);
    return handlerDraft(name, { origin, perform: (run) => invoke([run.context], run.lease) });
  });
  return draft.configure(configure).configure((task) => applyGuards(provider, member, task));
}
