import { outsideContext } from '../../support/context.js';
import { MINUTE } from '../../support/duration.js';
import { describeFailure } from '../../support/failure.js';
import { completionOf } from '../../support/observable.js';
import type { ClaimCommand, DeclineCommand } from '../state/commands.js';
import { holdOn, type Occurrence } from '../state/task-state.js';
import type { LocalTask } from '../task.js';
import { withinLimit } from './time-limit.js';

export type Approval = Pick<ClaimCommand, 'isApproved' | 'version'>;
type Refusal = Pick<DeclineCommand, 'reason' | 'failure' | 'version'>;

export const APPROVED: Approval = { isApproved: true };

const FILTER_LIMIT_MS = MINUTE;

/** An occurrence that is queued or interrupted has passed the filters already, unless an edit came since. */
export function needsApproval(task: LocalTask, { source }: Occurrence): boolean {
  if (!task.definition.filters && task.declaration.status !== 'excluded') return false;
  if (source === 'queue') return task.ownRecord.state.queued?.needsApproval === true;
  return source === 'schedule' || source === 'backfill';
}

/** Never rejects. A filter that throws or hangs is reported, and says no. */
export async function askFilters(
  task: LocalTask,
  { scheduledAt }: Occurrence,
): Promise<Approval | Refusal> {
  const { name, version, runtime, definition } = task;
  if (task.declaration.status === 'excluded') return { reason: 'environment' };
  if (holdOn(task.ownRecord.state, task.conditions())) return { isApproved: false, version };
  try {
    for (const allows of definition.filters!) {
      const ask = (): unknown =>
        allows({ name, scheduledAt: new Date(scheduledAt), ...task.details });
      const answer = outsideContext(() => completionOf(ask()));
      if (!(await withinLimit(runtime.clock, FILTER_LIMIT_MS, answer))) {
        return { reason: 'filter', version };
      }
    }
    return { isApproved: true, version };
  } catch (error) {
    runtime.report(error, { ...task.subject, source: 'filter' });
    return { reason: 'filter-error', failure: describeFailure(error), version };
  }
}
