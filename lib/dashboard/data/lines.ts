import { backlogOf } from '../../steering/backlog.js';
import { JobLines } from '../../steering/job-lines.js';
import type { SteeredQueues } from '../../steering/queues.js';
import type { SteeredQueue } from '../../steering/steered-queue.js';
import type { LimitsView, LineView, QueueLines } from '../api-types.js';
import { PAGE_SIZE, readText } from './query.js';

/** What the screens of job lines read. */
export class LineViews {
  private readonly lines: JobLines;

  constructor(private readonly queues: SteeredQueues) {
    this.lines = new JobLines(queues);
  }

  async list(query: URLSearchParams): Promise<LimitsView> {
    const all = await this.queues.withLines();
    return { queues: await Promise.all(all.map((steered) => this.ofQueue(steered, query))) };
  }

  async one(query: URLSearchParams): Promise<LineView> {
    const steered = await this.queues.open(query.get('queue') ?? '');
    const rows = await this.lines.get(steered.name, query.get('id') ?? '');
    return { rows, canPurge: steered.table !== undefined };
  }

  private async ofQueue(steered: SteeredQueue, query: URLSearchParams): Promise<QueueLines> {
    const { name } = steered;
    const search = readText(query, 'search');
    const after = (query.get('queue') === name && query.get('after')) || undefined;
    const [{ count }, page] = await Promise.all([
      backlogOf(steered),
      search.trim() ? this.find(name, search) : this.lines.list(name, { limit: PAGE_SIZE, after }),
    ]);
    return { name, backlog: count, ...page };
  }

  /** An id is often pasted with spaces around it. */
  private async find(queue: string, typed: string): Promise<Pick<QueueLines, 'rows'>> {
    const ids = [...new Set([typed, typed.trim()])];
    const found = (await Promise.all(ids.map((id) => this.lines.get(queue, id)))).flat();
    return { rows: found.flatMap(({ otherLines = [], ...row }) => [row, ...otherLines]) };
  }
}
