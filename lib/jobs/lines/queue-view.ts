// What steering reads of a queue beside its lines. Unlike an exchange, a read creates nothing, so it
// may be asked of a queue that has no policy.
import type { Queue } from 'bullmq';
import { MINUTE } from '../../support/duration.js';
import { commandsOf, isRedis, type PostgresCommands } from './bull-layout.js';
import type { JobEntry } from './line-store.js';
import { RedisScript } from './redis-lines.js';

/** `data` and `opts` are JSON. `label` is the one that a worker gave it, if any. */
export interface StoredJob extends JobEntry {
  readonly name: string;
  readonly data: string;
  readonly opts: string;
  readonly label: string | null;
}

export interface QueueView {
  /** What the workers last published, as JSON. */
  policies(): Promise<string | undefined>;
  /** The label that a worker gave a job. */
  labelOf(jobId: string): Promise<string | undefined>;
  /** Some of the lines whose first job has yet to pass this one. */
  linesBefore(name: string): Promise<string[]>;
  /** How many delayed jobs are due, and how many active ones have lost their worker. */
  unclaimed(now: number): Promise<{ due: number; stalled: number }>;
  /** Goes through the jobs that are neither running nor finished, and yields those to be removed. */
  findToRemove(isWanted: (job: StoredJob) => boolean): AsyncIterable<StoredJob[]>;
}

const SLICE = 200;
const MOST_LINKS = 100;
const UNDEFINED_TABLE = '42P01';
/** A worker's label is stored under the job's time and id, since options get copied to other jobs. */
const LABEL = `opts -> 'lines' ->> (added_at_ms::text || ':' || id)`;

const VIEW_SCRIPT = `
local call, prefix, view = redis.call, ARGV[1], {}

function view.field(key, name) return call('HGET', prefix .. key, name) end

function view.links(name)
  local links = call('ZRANGEBYLEX', prefix .. 'scheduling:links', '[' .. name .. ' ', '(' .. name .. '!', 'LIMIT', 0, ${MOST_LINKS})
  return #links > 0 and links
end

function view.unclaimed(now)
  local stalled = 0
  for _, id in ipairs(call('LRANGE', prefix .. 'active', 0, -1)) do stalled = stalled + 1 - call('EXISTS', prefix .. id .. ':lock') end
  return { due = call('ZCOUNT', prefix .. 'delayed', 0, string.format('%d', now * 4096)), stalled = stalled }
end

local function withJob(jobs, id)
  local job = call('HMGET', prefix .. id, 'timestamp', 'name', 'data', 'opts', 'lines')
  jobs[#jobs + 1] = { id = id, timestamp = job[1] or '', name = job[2] or '', data = job[3] or '{}', opts = job[4] or '{}', label = job[5] or cjson.null }
  return jobs
end

function view.list(key, offset)
  local jobs
  for _, id in ipairs(call('LRANGE', prefix .. key, offset, offset + ${SLICE - 1})) do jobs = withJob(jobs or {}, id) end
  return { jobs = jobs }
end

function view.set(key, cursor)
  local page, jobs = call('ZSCAN', prefix .. key, cursor, 'COUNT', ${SLICE})
  for index = 1, #page[2], 2 do jobs = withJob(jobs or {}, page[2][index]) end
  return { jobs = jobs, cursor = page[1] }
end

-- BullMQ would search the list for each job that it removes. A delayed one it finds at once.
function view.delay(key, offset, dueAt, ...)
  local isChosen, count = {}, 0
  for _, id in ipairs({ ... }) do isChosen[id] = true end
  for index, id in ipairs(call('LRANGE', prefix .. key, offset, offset + ${2 * SLICE})) do
    if isChosen[id] then
      call('LSET', prefix .. key, offset + index - 1, '')
      call('ZADD', prefix .. 'delayed', string.format('%d', dueAt * 4096), id)
      count = count + 1
    end
  end
  return count > 0 and call('LREM', prefix .. key, count, '')
end

return cjson.encode(view[ARGV[2]](unpack(ARGV, 3)) or cjson.null)
`;

export function viewOf(queue: Queue): QueueView {
  const commands = commandsOf(queue);
  return isRedis(commands) ? new RedisView(queue) : new PostgresView(queue.name, commands);
}

class RedisView implements QueueView {
  private readonly script: RedisScript;

  constructor(private readonly queue: Queue) {
    this.script = new RedisScript(queue, VIEW_SCRIPT);
  }

  policies(): Promise<string | undefined> {
    return this.run('field', 'scheduling:lines', ':policies');
  }

  labelOf(jobId: string): Promise<string | undefined> {
    return this.run('field', jobId, 'lines');
  }

  async linesBefore(name: string): Promise<string[]> {
    const links = await this.run<string[] | undefined>('links', name);
    return links?.map((link) => link.slice(name.length + 1)) ?? [];
  }

  unclaimed(now: number): ReturnType<QueueView['unclaimed']> {
    return this.run('unclaimed', now);
  }

  /** The delayed jobs come last, since that is where a worker sets the others aside. */
  async *findToRemove(isWanted: (job: StoredJob) => boolean): AsyncIterable<StoredJob[]> {
    type Page = { jobs?: StoredJob[]; cursor: string };
    for (const list of ['wait', 'paused']) {
      for (let offset = 0; ;) {
        const { jobs } = await this.run<Page>('list', list, offset);
        if (!jobs) break;
        const wanted = jobs.filter(isWanted);
        const ids = wanted.map(({ id }) => id);
        if (ids.length > 0) await this.run('delay', list, offset, Date.now() + MINUTE, ...ids);
        yield wanted;
        offset += jobs.length - wanted.length;
      }
    }
    for (const set of ['waiting-children', 'prioritized', 'delayed']) {
      let page: Page = { cursor: '0' };
      do {
        page = await this.run<Page>('set', set, page.cursor);
        yield page.jobs?.filter(isWanted) ?? [];
      } while (page.cursor !== '0');
    }
  }

  private async run<T>(...args: (string | number)[]): Promise<T> {
    const { queue, script } = this;
    const reply = await script.run([queue.keys.meta, queue.toKey(''), ...args.map(String)]);
    return (JSON.parse(String(reply)) ?? undefined) as T;
  }
}

class PostgresView implements QueueView {
  constructor(
    private readonly queueName: string,
    private readonly commands: PostgresCommands,
  ) {}

  async policies(): Promise<string | undefined> {
    try {
      const sql = 'SELECT policies FROM scheduling_queue WHERE queue = $1';
      return (await this.query<{ policies: string | null }>(sql))[0]?.policies ?? undefined;
    } catch (error) {
      if ((error as { code?: string }).code !== UNDEFINED_TABLE) throw error;
    }
  }

  async labelOf(jobId: string): Promise<string | undefined> {
    const sql = `SELECT ${LABEL} AS label FROM job WHERE queue = $1 AND id = $2`;
    return (await this.query<StoredJob>(sql, jobId))[0]?.label ?? undefined;
  }

  async linesBefore(name: string): Promise<string[]> {
    const sql = `SELECT line FROM scheduling_link WHERE queue = $1 AND later = $2 ORDER BY line LIMIT ${MOST_LINKS}`;
    return (await this.query<{ line: string }>(sql, name)).map(({ line }) => line);
  }

  async unclaimed(now: number): ReturnType<QueueView['unclaimed']> {
    const sql = `SELECT
      (SELECT count(*) FROM job WHERE queue = $1 AND state = 'delayed' AND process_at_ms <= $2)::int AS due,
      (SELECT count(*) FROM job WHERE queue = $1 AND state = 'active' AND locked_until_ms <= $2)::int AS stalled`;
    return (await this.query<{ due: number; stalled: number }>(sql, now))[0]!;
  }

  async *findToRemove(isWanted: (job: StoredJob) => boolean): AsyncIterable<StoredJob[]> {
    const sql = `SELECT id, added_at_ms::text AS timestamp, name, data::text, opts::text, ${LABEL} AS label
      FROM job WHERE queue = $1 AND id > $2 AND finished_at_ms IS NULL AND state <> 'active' ORDER BY id LIMIT ${SLICE}`;
    for (let after = '', jobs; (jobs = await this.query<StoredJob>(sql, after)).length > 0;) {
      yield jobs.filter(isWanted);
      after = jobs.at(-1)!.id;
    }
  }

  private async query<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
    return (await this.commands.query(sql, [this.queueName, ...values])).rows as Row[];
  }
}
