import { LIMITS } from '../../faults/checker/limits.js';
import type { Process } from '../process.js';
import type { World } from '../world.js';
import type { Broker } from './broker.js';

interface Start {
  process: Process;
  signal: AbortSignal | undefined;
  token: number | undefined;
}

const AT_ONCE = { ordered: 1, exclusive: 1, limited: LIMITS.atOnce };

/** Checks each start of a handler against what was added and what the queue has recorded. */
export class Judge {
  readonly violations = {
    'ordered jobs ran in order': [] as string[],
    'fencing tokens rose': [] as string[],
    'no more ran at once than a limit allows': [] as string[],
    'no more started than a rate allows': [] as string[],
    'no job was lost or stranded': [] as string[],
    'waiting used no attempt': [] as string[],
    'no process crashed': [] as string[],
  };
  starts = 0;
  /** By identity. */
  private readonly added = new Map<string, string[]>();
  private readonly running = new Map<string, Set<Start>>();
  private readonly times = new Map<string, number[]>();
  private readonly tokens = new Map<string, number>();

  constructor(
    private readonly world: World,
    private readonly broker: Broker,
  ) {}

  /** Call it once an `add` has resolved. */
  noteAdded({ id, data }): void {
    this.added.set(data.id, [...(this.added.get(data.id) ?? []), id]);
  }

  /** Returns what to call when the handler ends. */
  noteStart(job, start: Start): () => void {
    const { kind, id } = job.data;
    this.starts++;
    this.world.trace?.(this.world.now, start.process.pid, `starts ${job.id} of ${id}`);
    if (kind === 'ordered') this.checkOrder(job);
    if (AT_ONCE[kind] === 1) this.checkToken(job, start.token!);
    if (kind === 'rated') this.checkRate(job);
    const running = this.running.get(id) ?? new Set();
    this.running.set(id, running.add(start));
    const holders = [...running].filter(
      ({ process, signal }) => !process.isDead && !signal?.aborted,
    );
    if (holders.length > AT_ONCE[kind]) this.blame('no more ran at once than a limit allows', job);
    return () => running.delete(start);
  }

  get unfinished() {
    return [...this.broker.jobs.values()].filter((job) => !job.finishedOn);
  }

  checkEnd(): void {
    for (const job of this.unfinished) this.blame('no job was lost or stranded', job);
    for (const job of this.broker.jobs.values()) {
      const attempts = Math.min(job.data.fails + 1, job.opts.attempts);
      if (job.finishedOn && job.attemptsMade !== attempts) {
        this.blame('waiting used no attempt', job);
      }
    }
  }

  private checkOrder(job): void {
    const earlier = (this.added.get(job.data.id) ?? [])
      .map((id) => this.broker.jobs.get(id))
      .find((other) => other && other.data.n < job.data.n && !other.finishedOn);
    if (earlier) this.blame('ordered jobs ran in order', job, `before job ${earlier.id} had ended`);
  }

  private checkToken(job, token: number): void {
    if (token <= (this.tokens.get(job.data.id) ?? 0)) this.blame('fencing tokens rose', job);
    this.tokens.set(job.data.id, token);
  }

  private checkRate(job): void {
    const { now } = this.world;
    const recent = [...(this.times.get(job.data.id) ?? []), now].filter(
      (time) => now - time < LIMITS.perMs,
    );
    this.times.set(job.data.id, recent);
    if (recent.length > LIMITS.starts) this.blame('no more started than a rate allows', job);
  }

  private blame(check: keyof Judge['violations'], job, why = ''): void {
    this.violations[check].push(`${this.world.now}: job ${job.id} of ${job.data.id} ${why}`);
  }
}
