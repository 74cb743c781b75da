import type { Mailer } from '../tasks/hooks/mail-types.js';
import type { WrapRun } from '../tasks/run/task-context.js';
import type { SchedulingStore } from '../stores/store.js';
import type { Clock } from '../support/clock.js';
import type { Duration } from '../support/duration.js';
import type { ErrorHandler } from '../support/error-reporter.js';

/** The options of `SchedulingModule.forRoot`. */
export interface SchedulingOptions {
  /** What replicas share. The default is BullMQ's database, or else memory outside production. */
  readonly store?: SchedulingStore | undefined;
  /** More stores, by the names that `useStore` and `via` take. */
  readonly stores?: Readonly<Record<string, SchedulingStore>> | undefined;
  /** The app's own database, as `postgresStore()` or `mysqlStore()`. The default is `store`. */
  readonly outbox?: SchedulingStore | undefined;
  /** Keeps apart apps that share a store. The default is the name in the app's package.json. */
  readonly namespace?: string | undefined;
  /** The zone of tasks that name none. The default is the process's. */
  readonly timezone?: string | undefined;
  /** With `false` no timer starts. Tasks can still be listed and run by hand. */
  readonly enabled?: boolean | undefined;
  /** What `environments()` is compared with. The default is `NODE_ENV`, or `development`. */
  readonly environment?: string | undefined;
  /** How long a lock outlives a holder that died. The default is `'30s'`. */
  readonly lease?: Duration | undefined;
  /** How long a blocked event loop keeps its locks. The default is `'10m'`; `'0s'` turns it off. */
  readonly maxStall?: Duration | undefined;
  /** How many runs of tasks this process has going at once. By default there is no limit. */
  readonly concurrency?: number | undefined;
  /** How long shutdown waits for running work before it aborts signals. The default is `'25s'`. */
  readonly shutdownTimeout?: Duration | undefined;
  /** Receives what tasks, filters, hooks and listeners throw. It is logged either way. */
  readonly onError?: ErrorHandler | undefined;
  /** Wraps every run, for a request context, a transaction or an error tracker. */
  readonly wrapRun?: WrapRun | undefined;
  /** Sends the mail of `emailOutputTo()` and the like. A nodemailer transport is one. */
  readonly mailer?: Mailer | undefined;
  /** The sender of that mail. The default is the mailer's own, or else `scheduler@<host name>`. */
  readonly mailFrom?: string | undefined;
  /**
   * The file that starts the app's CLI, for `schedule.command()`. A list puts options for `node`
   * before it: `['--import', 'tsx', 'src/cli.ts']`.
   */
  readonly commandEntry?: string | readonly string[] | undefined;
  /** Makes every `@Cron` of @nestjs/schedule run on one replica, and never beside itself. */
  readonly guardCron?: boolean | undefined;
  /** Replaces the process's clock and timers, for tests. */
  readonly clock?: Clock | undefined;
}
