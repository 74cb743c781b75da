import type { Job, Queue, Worker } from 'bullmq';
import type { Runtime } from '../../coordination/runtime.js';
import { isPassive } from '../../support/passive.js';
import type { BullInternals } from '../bull-internals.js';
import { QueueLines } from '../lines/queue-lines.js';
import { Sweeper } from '../lines/sweeper.js';
import type { QueueCatalog } from '../queues/queue-catalog.js';

/** The queues whose jobs this app runs, each with its lines and its sweeper. */
export class WorkedQueues {
  private readonly worked = new Map<string, { lines: QueueLines; sweeper: Sweeper }>();
  private readonly heard = new WeakSet<Worker>();

  constructor(
    private readonly runtime: Runtime,
    private readonly catalog: QueueCatalog,
    private readonly bull: BullInternals,
  ) {
    runtime.workload.stopping.addEventListener('abort', () => {
      for (const { lines, sweeper } of this.worked.values()) {
        sweeper.stop();
        lines.stop();
      }
    });
  }

  /** Looks after the parked jobs of a queue, although none of its jobs may come this way. */
  watch(queueName: string): void {
    if (!isPassive()) for (const queue of this.catalog.queuesNamed(queueName)) this.open(queue);
  }

  /** The lines of the queue that a worker took a job from. */
  linesOf(job: Job): QueueLines {
    const lines = this.worked.get(job.queueQualifiedName)?.lines ?? this.open(this.queueOf(job));
    if (lines.intake) this.listenTo(this.bull.workerOf(job), lines);
    return lines;
  }

  private queueOf({ queueName, queueQualifiedName }: Job): Queue {
    const queues = this.catalog.queuesNamed(queueName);
    const queue = queues.find(({ qualifiedName }) => qualifiedName === queueQualifiedName);
    if (queue) return queue;
    throw new Error(
      `Its worker reads "${queueQualifiedName}", which this app does not register. ` +
        `Give the worker the prefix that BullModule.registerQueue() has.`,
    );
  }

  private open(queue: Queue): QueueLines {
    const known = this.worked.get(queue.qualifiedName);
    if (known) return known.lines;
    const table = this.catalog.tableOf(queue.name)!;
    const lines = new QueueLines(this.runtime, queue, table, this.bull);
    this.worked.set(queue.qualifiedName, { lines, sweeper: new Sweeper(lines, table.hasLines) });
    return lines;
  }

  private listenTo(worker: Worker, lines: QueueLines): void {
    if (this.heard.has(worker)) return;
    this.heard.add(worker);
    // Before the app's own listeners, which could throw.
    worker.prependListener('completed', (job: Job) => lines.noteAttempt(job));
    worker.prependListener('failed', (job?: Job) => job && lines.noteAttempt(job));
  }
}
