import type { JobsOptions, Queue } from 'bullmq';
import { SchedulingError } from '../../support/errors.js';
import type { CollapsePolicy, OverlapPolicy } from '../policy.js';
import type { Policies, PolicyTable } from '../policy-table.js';
import { isReplayGuard } from './relayed.js';

/** `debounce` and `repeat` are options of BullMQ 5. */
type Options = JobsOptions & { readonly debounce?: unknown; readonly repeat?: unknown };

/** Refuses options under which BullMQ would ignore the policy, or silently keep old data. */
export function checkJobOptions(name: string, policies: Policies, options: Options): void {
  const { collapse, overlap } = policies;
  if (overlap?.isOrdered) checkKeepsOrder(name, overlap, options);
  const option = (collapse ?? overlap) && conflictingOption(collapse, options);
  if (option === undefined) return;
  throw new SchedulingError(
    'INVALID_DISPATCH',
    `The job "${name}" has ${(collapse ?? overlap)!.label}, which cannot be combined with the ` +
      `option "${option}". Remove the option from the dispatch or from defaultJobOptions.`,
  );
}

/** BullMQ would hand such a job to a worker out of its turn. */
function checkKeepsOrder(
  name: string,
  policy: OverlapPolicy,
  options: Pick<JobsOptions, 'priority' | 'lifo'>,
): void {
  const option = (['priority', 'lifo'] as const).find((each) => options[each]);
  if (option === undefined) return;
  throw new SchedulingError(
    'INVALID_DISPATCH',
    `The job "${name}" is ordered by ${policy.label}, so it cannot have the option "${option}". ` +
      `Remove the option from the dispatch or from defaultJobOptions.`,
  );
}

/** For the ways to add a job in which BullMQ cannot deduplicate. */
export function refuseCollapsing(name: string, policies: Policies | undefined, way: string): void {
  if (!policies?.collapse) return;
  throw new SchedulingError(
    'INVALID_DISPATCH',
    `The job "${name}" has ${policies.collapse.label}, which BullMQ cannot honour in ${way}. ` +
      `Nothing was queued. Dispatch it with queue.add(), or use a job name without that policy.`,
  );
}

/** The workers of a queue's `processors` option never call the class that has the policies. */
export function checkOwnWorkers(queue: Queue, table: PolicyTable): void {
  const { processors } = queue.opts as { processors?: readonly unknown[] };
  const policy = table.all.find(({ mode }) => mode !== 'unique');
  if (!processors?.length || !policy) return;
  throw new SchedulingError(
    'INVALID_DECORATOR',
    `${policy.label} cannot hold for the workers that the "processors" option of the queue ` +
      `"${queue.name}" starts. Remove that option, do the work in the class's process method, ` +
      `and list the class in a module's providers.`,
  );
}

function conflictingOption(
  collapse: CollapsePolicy | undefined,
  options: Options,
): string | undefined {
  if (options.deduplication && !isReplayGuard(options)) return 'deduplication';
  if (options.debounce) return 'debounce';
  if (!collapse) return undefined;
  if (options.parent) return 'parent';
  if (options.repeat) return 'repeat';
  return options.jobId && collapse.mode === 'debounce' ? 'jobId' : undefined;
}
