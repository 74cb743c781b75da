import type { Scheduler } from '../../tasks/scheduler.js';
import { checkDefaultName } from '../default-name.js';
import { groupBy } from '../group-by.js';
import { identityOf } from '../invoke.js';
import { labelOf, moduleOf, type Provider, tokenOf } from '../providers.js';
import { listOf } from '../word-list.js';
import type { CronMethod } from './cron-methods.js';
import { GuardedCron } from './guarded-cron.js';

/** Makes a task of each method. They begin stopped. */
export function defineCronTasks(
  methods: readonly CronMethod[],
  scheduler: Scheduler,
): Map<CronMethod, GuardedCron> {
  const tasks = new Map<CronMethod, GuardedCron>();
  for (const ofClass of groupBy(methods, ({ provider }) => provider.type).values()) {
    for (const copies of groupBy(ofClass, ({ member }) => member).values()) {
      for (const [method, cron] of defineCopies(copies, scheduler)) tasks.set(method, cron);
    }
  }
  return tasks;
}

/**
 * `copies` is one method, once for each provider of its class. @nestjs/schedule calls every
 * instance, and their settings may differ, so each is a task of its own.
 */
function defineCopies(copies: CronMethod[], scheduler: Scheduler): [CronMethod, GuardedCron][] {
  const { provider, member, options } = copies[0]!;
  const define = (group: CronMethod[], name: string): [CronMethod, GuardedCron][] => {
    const cron = new GuardedCron(scheduler, group.at(-1)!, name);
    cron.define({ ...options, source: options.cronTime });
    return group.map((method) => [method, cron]);
  };
  // Where @nestjs/schedule accepts one name twice, it runs the last instance only.
  if (options.name) return define(copies, options.name);

  checkDefaultName(provider.type, member, 'Cron');
  const label = labelOf(provider.type, member);
  const instances = [...groupBy(copies, (method) => identityOf(method.provider)).values()];
  if (instances.length === 1) return define(copies, label);

  const suffixes = tellApart(instances.map((group) => group[0]!.provider));
  const names = suffixes.map((suffix) => `${label}@${suffix}`);
  scheduler.runtime.log.warn(
    `${provider.type.name} has ${names.length} instances, and each runs its @Cron as a task of ` +
      `its own: ${listOf(names)}. To run it once, provide the class once and export it.`,
  );
  return instances.flatMap((group, index) => define(group, names[index]!));
}

/** A different word for each provider, which every replica of the app arrives at. */
function tellApart(providers: readonly Provider[]): string[] {
  const tokens = providers.map(({ wrapper }) => tokenOf(wrapper));
  const modules = providers.map(({ wrapper }) => moduleOf(wrapper));
  const areDistinct = (words: string[]): boolean => new Set(words).size === words.length;
  return [tokens, modules].find(areDistinct) ?? providers.map((_, index) => String(index + 1));
}
