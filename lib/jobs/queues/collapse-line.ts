import type { Job } from 'bullmq';
import type { Runtime } from '../../coordination/runtime.js';
import { SECOND } from '../../support/duration.js';
import { withOutcome } from '../../support/dispatch-outcome.js';
import { Lanes } from '../lanes.js';
import type { CollapsePolicy } from '../policy.js';
import type { CollapseContext, Collapser } from './collapser.js';
import { DebounceDispatcher } from './debounce.js';
import type { PendingDispatch } from './pending-dispatch.js';
import { UniqueDispatcher } from './unique.js';

/** A failure that takes longer than this is an outage, and not one caller's mistake. */
const QUICK_FAILURE_MS = SECOND;
/** A bulk leaves over many turns, so that the server works meanwhile and few requests pile up. */
const MOST_PER_TURN = 256;

/** Sends the dispatches of one policy to one queue, as few as will do. */
export class CollapseLine {
  private readonly collapser: Collapser;
  private readonly lanes: Lanes<PendingDispatch>;

  constructor(
    policy: CollapsePolicy,
    private readonly context: CollapseContext,
    runtime: Runtime,
  ) {
    this.collapser =
      policy.mode === 'debounce'
        ? new DebounceDispatcher(policy, context)
        : new UniqueDispatcher(policy, context);
    this.lanes = new Lanes(runtime.workload, (group) => this.send(group), MOST_PER_TURN);
  }

  dispatch(dispatch: PendingDispatch): Promise<Job> {
    return new Promise((resolve, reject) => {
      dispatch.resolve = resolve;
      dispatch.reject = reject;
      this.lanes.add(dispatch.key, dispatch);
    });
  }

  /** Stores one dispatch on behalf of all. If it is refused, the next in line has its turn. */
  private async send(group: PendingDispatch[]): Promise<void> {
    const { collapser, context } = this;
    const giveUpAt = group.length > 1 ? performance.now() + QUICK_FAILURE_MS : 0;
    while (group.length > 0) {
      const chosen = collapser.keeps === 'first' ? group.shift()! : group.pop()!;
      try {
        const job = await context.claims.during(chosen.key, () => collapser.store(chosen));
        chosen.answer(job);
        for (const other of group.splice(0)) {
          context.report(other.name, other.id, other.options.jobId);
          other.resolve(withOutcome(other.standIn(job, context.queue), collapser.othersAre));
        }
      } catch (error) {
        chosen.reject(error);
        if (performance.now() > giveUpAt) for (const other of group.splice(0)) other.reject(error);
      }
    }
  }
}
