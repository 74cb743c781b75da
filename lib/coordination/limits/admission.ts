import type { HeldLock } from '../held-lock.js';
import type { Demand, Limit, Outcome, Permit } from './limit.js';

/**
 * A breaker comes after the slots, so that it knows of the failure of their last holder. A rate comes
 * last, so that it is not counted for work that something else refuses.
 */
const ORDER_OF_TAKING: readonly Limit['kind'][] = ['slots', 'breaker', 'rate'];

type Take<D> = (demand: D) => Promise<Permit | undefined>;

/** A demand of a caller, who waits for so long at most. */
export interface CallerDemand extends Demand {
  readonly waitMs: number;
}

/** The permits of one job or call. It gets all of them or none, so it holds none while it waits. */
export class Admission<D extends Demand = Demand> {
  private readonly permits = new Map<D, Permit>();

  constructor(readonly demands: readonly D[]) {}

  /** In the order of the demands. */
  get locks(): HeldLock[] {
    return this.demands.map((demand) => this.lockOf(demand)).filter((lock) => lock !== undefined);
  }

  lockOf(demand: D): HeldLock | undefined {
    return this.permits.get(demand)?.lock;
  }

  /** Asks once for each permit that it lacks. It resolves to a demand that was refused, if any was. */
  async complete(take: Take<D> = takeAtOnce): Promise<D | undefined> {
    for (const kind of ORDER_OF_TAKING) {
      const lacking = this.demands.filter((it) => it.limit.kind === kind && !this.permits.has(it));
      if (lacking.length === 0) continue;
      const answers = await Promise.allSettled(lacking.map((demand) => take(demand)));
      answers.forEach((answer, index) => {
        if (answer.status === 'fulfilled') this.keep(lacking[index]!, answer.value);
      });
      const refused = lacking.find((demand) => !this.permits.has(demand));
      if (!refused) continue;
      await this.cancel();
      for (const answer of answers) if (answer.status === 'rejected') throw answer.reason;
      return refused;
    }
    return undefined;
  }

  /** Resolves to whether `take` gave a permit. */
  async obtain(demand: D, take: Take<D>): Promise<boolean> {
    return this.keep(demand, await take(demand));
  }

  /** If not, the work may start, as long as nothing is awaited first. */
  get isStale(): boolean {
    for (const permit of this.permits.values()) if (permit.isStale?.()) return true;
    return false;
  }

  /** Asks anew for the permits that have gone stale. It resolves as `complete` does. */
  async renew(): Promise<D | undefined> {
    const stale = [...this.permits].filter(([, permit]) => permit.isStale?.());
    for (const [demand] of stale) this.permits.delete(demand);
    await Promise.all(stale.map(([, permit]) => permit.cancel()));
    return this.complete();
  }

  /** Call it just before the work starts. */
  start(): void {
    for (const permit of this.permits.values()) permit.start?.();
  }

  /** Hands back the permits of work that did not start. It never rejects. */
  async cancel(): Promise<void> {
    const permits = [...this.permits.values()];
    this.permits.clear();
    await Promise.all(permits.map((permit) => permit.cancel()));
  }

  /** Records the outcome and then frees the slots. It never rejects. */
  async end(outcome: Outcome): Promise<void> {
    const permits = [...this.permits.values()];
    const breakers = permits.filter((permit) => permit.note);
    if (breakers.length > 0) await Promise.all(breakers.map((permit) => permit.note!(outcome)));
    for (const released of permits.map(({ lock }) => lock?.release())) await released;
  }

  private keep(demand: D, permit: Permit | undefined): boolean {
    if (permit) this.permits.set(demand, permit);
    return permit !== undefined;
  }
}

function takeAtOnce(demand: Demand): Promise<Permit | undefined> {
  return demand.limit.take(demand);
}

/**
 * Waits in line for every permit, counting from the monotonic time `arrivedAt`. It resolves to the
 * demand whose time ran out, if any did.
 */
export async function admitCaller<D extends CallerDemand>(
  admission: Admission<D>,
  arrivedAt: number,
): Promise<D | undefined> {
  const { demands } = admission;
  const [first] = demands;
  if (!first) return undefined;
  const { clock } = first.limit.session;
  const waitOf = ({ waitMs }: D) => ({
    waitMs: Math.max(arrivedAt + waitMs - clock.monotonic(), 0),
  });
  const enter: Take<D> = (demand) => demand.limit.enter(demand, waitOf(demand));
  const tryToEnter: Take<D> = (demand) => demand.limit.tryToEnter(demand);
  if (demands.length === 1) return (await admission.obtain(first, enter)) ? undefined : first;

  let refused = await admission.complete(tryToEnter);
  if (!refused || waitOf(refused).waitMs === 0) return refused;
  // Callers with the same needs go one by one, or all of them would chase each limit that opens.
  const keys = demands.map(({ limit }) => limit.key);
  const turn = await first.limit.enterGroup(keys, first, waitOf(refused));
  try {
    while (turn && refused && (await admission.obtain(refused, enter))) {
      refused = await admission.complete(tryToEnter);
      if (refused && waitOf(refused).waitMs === 0) break;
    }
    return refused;
  } finally {
    void turn?.giveBack();
  }
}
