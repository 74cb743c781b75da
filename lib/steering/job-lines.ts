import { checkOptions, checkValue } from '../support/options.js';
import { pause, reset, resume, skip } from './actions.js';
import type { LinePage, LineRow } from './line-row.js';
import { purge } from './purge.js';
import type { SteeredQueues } from './queues.js';
import { pageOfRows, rowsOfId } from './rows.js';

/** The name of a queue that the app registers, or a BullMQ `Queue`. */
type QueueOrName = string | { readonly name: string; readonly qualifiedName: string };

/** What a policy's `id` function returns. */
type LineId = string | number | bigint | boolean;

const PAGE = { usual: 100, most: 1000 };

/**
 * Shows and steers the jobs that wait under a policy, from any process that has the queue, with or
 * without a worker. An id means that id under every policy of the queue. Inject it.
 */
export class JobLines {
  private readonly queues: SteeredQueues;

  /** @internal */
  constructor(queues: SteeredQueues) {
    this.queues = queues;
  }

  /** A row for each policy that knows the id. */
  async get(queue: QueueOrName, id: LineId): Promise<LineRow[]> {
    return rowsOfId(await this.queues.open(queue), readId(id));
  }

  /** The lines that are paused or have waiting jobs, longest first. */
  async list(
    queue: QueueOrName,
    options: { readonly limit?: number | undefined; readonly after?: string | undefined } = {},
  ): Promise<LinePage> {
    checkOptions('JobLines.list()', options, ['limit', 'after']);
    const { limit = PAGE.usual, after = '0' } = options;
    const isLimit = Number.isInteger(limit) && limit >= 1 && limit <= PAGE.most;
    checkValue(isLimit, 'limit', `a whole number from 1 to ${PAGE.most}`, limit);
    checkValue(/^\d{1,9}$/.test(after), 'after', 'the "next" of a page', after);
    return pageOfRows(await this.queues.open(queue), Number(after), limit);
  }

  /** Starts no more jobs of the id until `resume`. Resolves to false if it was paused already. */
  async pause(queue: QueueOrName, id: LineId): Promise<boolean> {
    return pause(await this.queues.open(queue), readId(id));
  }

  /** Ends a pause, also one under `onFailure: 'pause'`. Resolves to whether there was one. */
  async resume(queue: QueueOrName, id: LineId): Promise<boolean> {
    return resume(await this.queues.open(queue), readId(id));
  }

  /**
   * Removes the id's jobs that are neither running nor finished, and resolves to their number. The
   * process must know the queue's policies, as through `forFeature()`.
   */
  async purge(queue: QueueOrName, id: LineId): Promise<number> {
    return purge(await this.queues.open(queue), readId(id));
  }

  /**
   * Fails the first job for good, unless it is running, and resolves to whether it did. With a
   * `jobId`, it does so only while that job is first.
   */
  async skip(
    queue: QueueOrName,
    id: LineId,
    options: { readonly jobId?: string | undefined } = {},
  ): Promise<boolean> {
    checkOptions('JobLines.skip()', options, ['jobId']);
    const jobId = options.jobId === undefined ? undefined : String(options.jobId);
    return skip(await this.queues.open(queue), readId(id), jobId);
  }

  /** Ends a breaker's pause and the hold of a `RetryAfter`. Resolves to whether there was one. */
  async reset(queue: QueueOrName, id: LineId): Promise<boolean> {
    return reset(await this.queues.open(queue), readId(id));
  }
}

function readId(id: unknown): string {
  const isId = ['string', 'number', 'bigint', 'boolean'].includes(typeof id) && !Number.isNaN(id);
  checkValue(isId, 'The id of a line', 'a string or a number', id);
  return String(id);
}
