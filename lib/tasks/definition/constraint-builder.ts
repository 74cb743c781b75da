import { FrequencyBuilder } from '../../calendar/frequency-builder.js';
import { outsideContext } from '../../support/context.js';
import { type Duration, parseDuration, parseLease, SECOND } from '../../support/duration.js';
import { answerOf } from '../../support/observable.js';
import { checkOptions, checkValue, readText } from '../../support/options.js';
import { type Filter, TaskSettings } from './task-definition.js';

/** How to try a failed run again. */
export interface RetryOptions {
  /** How many times to try in all, the first included. */
  readonly attempts: number;
  /** The pause between attempts. There is none by default. */
  readonly backoff?: Duration;
}

/** How much of a backlog to run. */
export interface CatchUpOptions {
  /** Older occurrences are reported as missed. The default is `'24h'`. */
  readonly within?: Duration;
  /** The most occurrences that `'all'` runs, the newest ones. The default is 100. */
  readonly limit?: number;
}

/** How often to go on with a run. */
export interface ResumeOptions {
  /** The most times that one run is started again. The default is 3. */
  readonly max?: number;
}

const OVERLAP_MODES = ['skip', 'queue', 'replace'] as const;
export const DEFAULT_RESUMES = 3;
const MOST_RESUMES = 100;
const LONGEST_NAME = 500;
const LARGEST_BACKLOG = 10_000;

/** Says whether, where and for how long a task runs. */
export class ConstraintBuilder extends FrequencyBuilder {
  /** @internal */
  readonly settings = new TaskSettings();

  /** Names the task. Replicas agree on a task by its name, so renaming it makes a new one. */
  name(name: string): this {
    this.settings.name = readTaskName(name);
    return this;
  }

  /** Says what the task is for, in listings. */
  description(text: string): this {
    this.settings.description = readText('description()', text);
    return this;
  }

  /** Runs an occurrence only if `condition` holds. If one replica says no, the others are asked. */
  when(condition: Filter | boolean): this {
    return this.#addFilter(readFilter('when()', condition));
  }

  /** Skips an occurrence if `condition` holds. */
  skip(condition: Filter | boolean): this {
    const shouldSkip = readFilter('skip()', condition);
    return this.#addFilter(async (occurrence) => !(await shouldSkip(occurrence)));
  }

  /** Runs only where the module's `environment` is one of these. */
  environments(...environments: (string | readonly string[])[]): this {
    const names = environments
      .flat()
      .flatMap((name) => readText('An environment', name).split(','));
    checkValue(names.length > 0, 'environments()', 'given at least one name', names);
    this.settings.environments = names.map((name) => name.trim().toLowerCase());
    return this;
  }

  /** Skips an occurrence while a run holds the lock (the default), for `expiresAt` at most. */
  withoutOverlapping(expiresAt?: Duration): this {
    this.settings.allowsOverlap = false;
    if (expiresAt !== undefined) this.settings.capMs = parseDuration('expiresAt', expiresAt);
    return this;
  }

  /** Starts an occurrence even while earlier runs are still going. */
  allowOverlapping(): this {
    this.settings.allowsOverlap = true;
    this.settings.whenOverlapping = 'skip';
    return this;
  }

  /**
   * Says what becomes of an occurrence while a run holds the lock. `'queue'` runs the latest one
   * when that run ends, and `'replace'` aborts that run first. The default is `'skip'`.
   */
  whenOverlapping(mode: 'skip' | 'queue' | 'replace'): this {
    const chosen = OVERLAP_MODES.find((known) => known === String(mode).trim().toLowerCase());
    checkValue(chosen !== undefined, 'whenOverlapping()', `'skip', 'queue' or 'replace'`, mode);
    this.settings.allowsOverlap = false;
    this.settings.whenOverlapping = chosen;
    return this;
  }

  /** Starts a run again, from its last checkpoint, if its process dies or shutdown cuts it short. */
  resumable(options: ResumeOptions = {}): this {
    checkOptions('resumable()', options, ['max']);
    const { max = DEFAULT_RESUMES } = options;
    checkCount('resumable() max', max, MOST_RESUMES);
    this.settings.maxResumes = max;
    return this;
  }

  /** How long this task's lock outlives a holder that died. The default is the module's `lease`. */
  lease(duration: Duration): this {
    this.settings.leaseMs = parseLease('lease()', duration);
    return this;
  }

  /** Runs each occurrence on one replica (the default). */
  onOneServer(): this {
    this.settings.onEveryServer = false;
    return this;
  }

  /** Runs each occurrence on every replica. The overlap lock is then per process. */
  onEveryServer(): this {
    this.settings.onEveryServer = true;
    return this;
  }

  /** Keeps the task's claims, lock and history in one of the module's named `stores`. */
  useStore(name: string): this {
    this.settings.storeName = readText('useStore()', name);
    return this;
  }

  /** Keeps running after `pauseAll()`. Pausing this task by name still stops it. */
  evenWhenPaused(): this {
    this.settings.evenWhenPaused = true;
    return this;
  }

  /** Keeps running while the cluster is in maintenance mode. */
  evenInMaintenanceMode(): this {
    this.settings.evenInMaintenanceMode = true;
    return this;
  }

  /** Under the crontab command, starts at once instead of waiting for earlier tasks. */
  runInBackground(): this {
    this.settings.runsInBackground = true;
    return this;
  }

  /** Fails the run and aborts its signal after `limit`, retries included. */
  timeout(limit: Duration): this {
    this.settings.timeoutMs = parseDuration('timeout()', limit);
    return this;
  }

  /** Tries a failed run again, under the same lock. */
  retry(options: RetryOptions): this {
    checkOptions('retry()', options, ['attempts', 'backoff']);
    const { attempts, backoff = '0s' } = options;
    checkCount('retry() attempts', attempts, 1000);
    const backoffMs = parseDuration('retry() backoff', backoff, { allowZero: true });
    this.settings.retry = { attempts, backoffMs };
    return this;
  }

  /** Starts each occurrence a random time of up to `longest` late, and before the next one. */
  jitter(longest: Duration): this {
    this.settings.jitterMs = parseDuration('jitter()', longest, { allowZero: true });
    return this;
  }

  /**
   * How late the latest occurrence may still start. The default is half the time to the next one,
   * but at least a minute and at most an hour.
   */
  startWithin(limit: Duration): this {
    const limitMs = parseDuration('startWithin()', limit);
    checkValue(limitMs >= SECOND, 'startWithin()', 'at least a second', limit);
    this.settings.startWithinMs = limitMs;
    return this;
  }

  /** After downtime, runs the latest missed occurrence, or all of them in order. */
  catchUp(mode: 'latest' | 'all', options: CatchUpOptions = {}): this {
    const chosen = String(mode).trim().toLowerCase();
    checkValue(chosen === 'latest' || chosen === 'all', 'catchUp()', `'latest' or 'all'`, mode);
    checkOptions(
      `catchUp('${chosen}')`,
      options,
      chosen === 'all' ? ['within', 'limit'] : ['within'],
    );
    const { within = '24h', limit = chosen === 'all' ? 100 : 1 } = options;
    checkCount('catchUp() limit', limit, LARGEST_BACKLOG);
    this.settings.catchUpMs = parseDuration('catchUp() within', within);
    this.settings.catchUpLimit = limit;
    return this;
  }

  /** How long after an occurrence a success may take before `TaskOverdue`. The default is 5m. */
  overdueAfter(grace: Duration): this {
    this.settings.overdueAfterMs = parseDuration('overdueAfter()', grace);
    return this;
  }

  #addFilter(filter: Filter): this {
    this.settings.filters = [...(this.settings.filters ?? []), filter];
    return this;
  }
}

export function readTaskName(value: unknown): string {
  const name = readText('A task name', value);
  const isUsable = name.length <= LONGEST_NAME && !/\p{Cc}/u.test(name);
  checkValue(isUsable, 'A task name', `one line of up to ${LONGEST_NAME} characters`, value);
  return name;
}

function readFilter(method: string, condition: Filter | boolean): Filter {
  if (typeof condition === 'boolean') return () => condition;
  checkValue(typeof condition === 'function', method, 'given a function or a boolean', condition);
  return (occurrence) => outsideContext(() => answerOf(condition(occurrence)));
}

export function checkCount(what: string, count: number, most: number): void {
  const isValid = Number.isInteger(count) && count >= 1 && count <= most;
  checkValue(isValid, what, `a whole number from 1 to ${most}`, count);
}
