import type { Job } from 'bullmq';
import { SECOND } from '../../support/duration.js';
import { hasSize, MOST_ASKING, namesIn } from '../lines/labels.js';
import type { Closure } from '../lines/line-store.js';
import type { Taken } from '../lines/worker-lines.js';
import type { Need } from '../needs.js';
import type { LinePolicy } from '../policy.js';
import type { Policies } from '../policy-table.js';

/** A line whose answer can change unannounced is asked this often. */
export const ASK_AGAIN_MS = 10 * SECOND;

/** A running job's place in one line. What the job learns of the line's limit, it tells the line. */
export class Place {
  /** What the policy asks of a store, if the place alone is not enough. */
  need: Need | undefined;

  constructor(
    readonly policy: LinePolicy,
    readonly name: string,
    private readonly job: Job,
    private readonly taken: Taken,
    private size = 1,
    /** How many places of the line were held at the grant, this one included. */
    readonly held = 1,
  ) {}

  static allOf(job: Job, taken: Taken, { lines }: Policies): Place[] {
    const sizes = taken.grant.sizes?.values();
    const policies = [...lines.keys()];
    return namesIn(taken.grant.label).map((name, index) => {
      const policy = policies[index]!;
      if (!hasSize(policy)) return new Place(policy, name, job, taken);
      return new Place(policy, name, job, taken, sizes!.next().value, sizes!.next().value);
    });
  }

  /** Whether it is held for as long as the job runs. */
  get isLock(): boolean {
    return this.policy.mode !== 'rate-limited' && this.policy.mode !== 'throttles-exceptions';
  }

  leave(): void {
    this.taken.store.send('leave', { id: this.job.id!, token: this.job.token!, name: this.name });
  }

  resize(limit: number): void {
    const size = this.bounded(limit);
    if (size !== this.size) this.taken.store.send('set', { name: this.name, size });
    this.size = size;
  }

  close(closed: Closure, opensAt: number, limit = 1, closedUntil?: number): void {
    const size = (this.size = this.bounded(limit));
    const times = {
      opensAt: Math.ceil(opensAt),
      closedUntil: closedUntil && Math.ceil(closedUntil),
    };
    this.taken.store.send('set', { name: this.name, size, closed, ...times });
  }

  /**
   * Has the line follow its limit, by what was last seen of that. `isCertain` says that only time can
   * open a closed one. Returns whether it is closed.
   */
  follow(need: Need, isCertain: boolean, isRefused: boolean): boolean {
    const { limit, cost = 1 } = need;
    // The job after one that has started may cost less.
    const next = isRefused ? need : { ...need, cost: 1 };
    const [room, until] = [Math.floor(limit.room(next) / (cost || 1)), limit.opensAt(next)];
    if (until === undefined) this.resize(room);
    else {
      this.close(
        limit.kind,
        isCertain ? until : Math.min(until, limit.session.now() + ASK_AGAIN_MS),
        room,
        until,
      );
    }
    return until !== undefined;
  }

  private bounded(limit: number): number {
    return this.isLock && limit < Infinity ? limit : Math.max(Math.min(limit, MOST_ASKING), 1);
  }
}
