import type { Queue, Worker } from 'bullmq';
import { digest } from '../../coordination/keys.js';
import type { Extension } from '../../coordination/stall/job-locks.js';
import { plainOptions, type Recipe } from '../../stores/recipe.js';
import { realClock, sleep } from '../../support/clock.js';
import { SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';
import type { PostgresCommands } from './bull-layout.js';
import { type Batch, type Fetcher, LineStore, type Reply } from './line-store.js';
import { LINES_SQL } from './postgres-script.js';

interface Statement {
  readonly text: string;
  readonly values: unknown[] | undefined;
}

const DEADLOCK = '40P01';
const TABLES = ['scheduling_entry', 'scheduling_line', 'scheduling_queue'];

export class PostgresLines extends LineStore<Statement> {
  protected readonly keepsOrder = false;
  private isInstalled = false;

  constructor(
    private readonly owner: Queue | Worker,
    private readonly commands: PostgresCommands,
  ) {
    super();
  }

  serve(fetcher: Fetcher): void {
    const { commands } = this;
    const { run } = commands;
    // Our function runs BullMQ's statement, with `format` to put its values in.
    const query: PostgresCommands['query'] = async (sql, values) => {
      const text = sql.replaceAll('%', '%%').replace(/\$(\d+)/g, '%$1$$L');
      return { rows: (await this.ask('fetches', { text, values })) as unknown[] };
    };
    this.fetcher = fetcher;
    commands.run = (name, values) =>
      run.call(name === 'move_to_active' ? { query } : commands, name, values);
  }

  recipe(): Recipe {
    const { options } = this.commands.connection.pool;
    if (!options) throw new Error('another thread can open only a pool of pg');
    return { driver: 'pg', options: plainOptions(options, ['types', 'log', 'Promise']), table: '' };
  }

  extensionOf(tokenStart: string, lockMs: number): Extension {
    const sql = `UPDATE "${this.commands.schema}".job SET locked_until_ms = $3::bigint + $4::bigint
      WHERE queue = $1 AND state = 'active' AND starts_with(lock_token, $2)`;
    return [sql, this.owner.name, tokenStart, String(lockMs)];
  }

  async clear(): Promise<void> {
    await this.install();
    for (const table of TABLES) {
      await this.commands.query(`DELETE FROM ${table} WHERE queue = $1`, [this.owner.name]);
    }
  }

  protected async exchange(terms: object, batch: Batch<Statement>): Promise<Reply> {
    await this.install();
    const values = [this.owner.name, JSON.stringify({ ...terms, ...batch })];
    try {
      const sql = 'SELECT scheduling_exchange($1, $2::text::jsonb) AS reply';
      return ((await this.commands.query(sql, values)).rows[0] as { reply: Reply }).reply;
    } catch (error) {
      // BullMQ's statements on many jobs lock their rows in another order. Nothing was changed.
      if ((error as { code?: string }).code === DEADLOCK) return this.exchange(terms, batch);
      throw error;
    }
  }

  /** Once it is there, a role that may not create anything will do. */
  private async install(): Promise<void> {
    if (this.isInstalled) return;
    const { commands } = this;
    const version = digest(LINES_SQL);
    const look = `SELECT WHERE obj_description(to_regproc('scheduling_exchange'), 'pg_proc') = $1`;
    if ((await commands.query(look, [version])).rows.length === 0) {
      const mark = `COMMENT ON FUNCTION scheduling_exchange IS '${version}'`;
      await commands.query(LINES_SQL + mark).catch(async (cause: unknown) => {
        // BullMQ fetches again at once after an error.
        await sleep(realClock, SECOND);
        throw new SchedulingError(
          'STORE_UNAVAILABLE',
          `The job policies of the queue "${this.owner.name}" need their tables and functions in ` +
            `the schema "${commands.schema}", and could not create them: ${messageOf(cause)}`,
          { cause },
        );
      });
    }
    this.isInstalled = true;
  }
}
