import type { Fleet } from './fleet.js';
import { groupBy, type Run } from './runs.js';
import { crowdsIn, gapsIn, meets, type Span } from './spans.js';

/** Stored schedules use at most this share of the cap, and so many of one handler run at once. */
const STORED = { share: 0.75, atOnce: 20 };

type Kind = 'task' | 'stored';

/** When each process was too full to start another run. */
export class Room {
  private readonly full = new Map<number, Record<Kind, Span[]>>();

  constructor(
    private readonly fleet: Fleet,
    runs: Run[],
  ) {
    const { concurrency, slackMs } = fleet;
    const storedCap = Math.min(Math.max(Math.floor(STORED.share * concurrency), 1), STORED.atOnce);
    // Room is taken before the claim, and given back after the release.
    const spanOf = ({ at, end }: Run) => ({
      from: at - slackMs,
      to: (end?.at ?? fleet.endAt) + slackMs,
    });
    const counted = runs.filter((run) => run.scheduledAt ?? run.stored ?? run.isByHand);
    for (const [pid, own] of groupBy(counted, (run) => run.pid)) {
      const task = crowdsIn(own.map(spanOf), concurrency);
      const stored = crowdsIn(own.filter((run) => run.stored).map(spanOf), storedCap);
      this.full.set(pid, { task, stored: [...task, ...stored] });
    }
  }

  /** Whether no scheduler was full at any moment of that time, so that the cap changed nothing. */
  isAmple(from: number, to: number, kind: Kind = 'task'): boolean {
    return this.fleet.schedulers.every(
      ({ pid, at, exitAt }) => at > to || exitAt < from || !meets(this.fullOf(pid, kind), from, to),
    );
  }

  /** The longest stretch of that time in which one scheduler had room, and nothing held the task up. */
  longestChanceMs(key: string, from: number, to: number): number {
    const { fleet } = this;
    const obstacles = [
      ...fleet.unrest,
      ...fleet.afterLosses(key),
      ...fleet.pausesOf(key),
      ...fleet.holdsOn(key),
    ];
    const onlyOn = fleet.planOf(key)?.onlyOn;
    const chances = gapsIn(obstacles, from, to).flatMap((gap) =>
      fleet
        .wellSchedulers(gap.from + 1, gap.to - 1)
        .filter(({ pid }) => (onlyOn ?? pid) === pid)
        .flatMap(({ pid }) => gapsIn(this.fullOf(pid, 'task'), gap.from, gap.to)),
    );
    return Math.max(0, ...chances.map((chance) => chance.to - chance.from));
  }

  private fullOf(pid: number, kind: Kind): Span[] {
    return this.full.get(pid)?.[kind] ?? [];
  }
}
