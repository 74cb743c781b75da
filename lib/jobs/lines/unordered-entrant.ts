import type { Outcome } from '../../coordination/limits/limit.js';
import { ignore } from '../../support/contain.js';
import { nextTurn } from '../../support/slices.js';
import { Entrant } from './entrant.js';
import { BRIEF_WAIT_MS } from './lobby.js';
import { hasRivals } from './room.js';
import { entryOf } from './tickets.js';

/** A job with no promise of order. It joins its line only to wait, and leaves it as it starts. */
export class UnorderedEntrant extends Entrant {
  protected async makeWay(outcome: Outcome | undefined): Promise<void> {
    const { watch, line } = this;
    watch.lobby.exit(this.ticket);
    // A job that waits here looks at the line itself.
    const hasSuccessor = watch.lobby.wakeNext();
    if (hasSuccessor && this.canHandOver) {
      this.offerLocks();
      await nextTurn();
    }
    const released = this.release(outcome);
    if (hasSuccessor || this.needs.all.every(({ limit }) => limit.kind === 'rate')) return released;
    await Promise.all([released, line.refresh().catch(ignore)]);
    if (!line.isEmpty) watch.wake(true);
  }

  protected async admit(): Promise<boolean> {
    const { line, ticket } = this;
    const entry = entryOf(this.job);
    this.lines.intake?.skip(this.job);
    if (this.mayBeCalled && !this.isCalled) await line.refresh();
    if (line.isEmpty && entry === ticket && (await this.awaitSlot()) && (await this.passLine())) {
      return true;
    }
    if (!this.isCalled) await line.join([entry]);
    const mayTry = this.isCalled || (await this.fitsBehindOthers());
    if (!mayTry || !(await this.take())) return this.park();
    this.leaveLine();
    return true;
  }

  private get isCalled(): boolean {
    return this.mayBeCalled && this.line.front().includes(this.ticket);
  }

  /** Waits a moment if quick jobs of this process have all the slots. False means no hope of one. */
  private async awaitSlot(): Promise<boolean> {
    const { lobby } = this.watch;
    const { pace } = this.lines;
    const sizes = this.needs.all.map(({ limit, size }) =>
      limit.kind === 'slots' ? size : Infinity,
    );
    const slots = Math.min(...sizes);
    if (lobby.size <= slots) return true;
    if (!pace.isWorthWaitingFor((lobby.size - slots) / slots)) return false;
    return (await lobby.sleep(this.ticket, BRIEF_WAIT_MS)) && this.line.isEmpty;
  }

  /** Takes what the job needs, if it turns out that nobody is in line. */
  private async passLine(): Promise<boolean> {
    const { line, needs } = this;
    if (needs.shared.length > 0) {
      const [isRivalled] = await Promise.all([hasRivals(needs), line.refresh()]);
      return line.isEmpty && (!isRivalled || (await this.hasRoom())) && this.take();
    }
    // Nearly always nobody is, so both are asked in one round trip.
    const [taking, reading] = await Promise.allSettled([this.take(), line.refresh()]);
    if (taking.status === 'rejected') throw taking.reason;
    if (taking.value && reading.status === 'fulfilled' && line.isEmpty) return true;
    await this.taken.admission.cancel();
    return false;
  }

  /** Whether there is room for the job and for all that are ahead of it. */
  private async fitsBehindOthers(): Promise<boolean> {
    const front = this.line.front();
    const place = front.indexOf(this.ticket);
    const couldFit = place !== -1 && this.needs.all.every((need) => need.limit.room(need) > place);
    return couldFit && this.hasRoom(front.slice(0, place), front);
  }
}
