import { processTimezone, readTimezone } from '../calendar/zone.js';
import type { RuntimeSettings } from '../coordination/runtime.js';
import { readMailService } from '../tasks/hooks/mail.js';
import type { Host } from '../tasks/host.js';
import type { SchedulerSettings } from '../tasks/scheduler.js';
import { systemClock } from '../support/clock.js';
import { DAY, parseDuration, parseLease } from '../support/duration.js';
import { naming } from '../support/errors.js';
import { checkOptions, checkValue, readFunction, readText } from '../support/options.js';
import { fallbackSender } from './compat/nodemailer.js';
import type { SchedulingOptions } from './options.js';

/** The module's options, checked and with their defaults filled in. */
export interface Settings
  extends
    Omit<SchedulerSettings, 'profile'>,
    Pick<Host, 'mail' | 'commandEntry'>,
    Pick<RuntimeSettings, 'leaseMs' | 'maxStallMs' | 'shutdownTimeoutMs' | 'clock' | 'onError'> {
  /** In lower case. */
  readonly environment: string;
  readonly enabled: boolean;
  readonly concurrency: number;
  readonly guardCron: boolean;
  /** As they were given. */
  readonly options: SchedulingOptions;
}

const OPTION_NAMES: readonly (keyof SchedulingOptions)[] = [
  'store',
  'stores',
  'outbox',
  'namespace',
  'timezone',
  'enabled',
  'environment',
  'lease',
  'maxStall',
  'concurrency',
  'shutdownTimeout',
  'onError',
  'wrapRun',
  'mailer',
  'mailFrom',
  'commandEntry',
  'guardCron',
  'clock',
];

export function readSettings(options: SchedulingOptions = {}): Settings {
  checkOptions('SchedulingModule', options, OPTION_NAMES);
  return naming('SchedulingModule', () => {
    const { timezone, onError, wrapRun, lease = '30s', shutdownTimeout = '25s' } = options;
    const { mailer, mailFrom, commandEntry } = options;
    const environment = options.environment ?? (process.env.NODE_ENV?.trim() || 'development');
    return {
      options,
      leaseMs: parseLease('"lease"', lease),
      maxStallMs: readMaxStall(options.maxStall ?? '10m'),
      concurrency: readConcurrency(options.concurrency ?? Infinity),
      enabled: readFlag('"enabled"', options.enabled ?? true),
      guardCron: readFlag('"guardCron"', options.guardCron ?? false),
      timezone: timezone === undefined ? processTimezone() : readTimezone(timezone),
      environment: readText('"environment"', environment).toLowerCase(),
      shutdownTimeoutMs: parseDuration('"shutdownTimeout"', shutdownTimeout, { allowZero: true }),
      onError: onError === undefined ? undefined : readFunction('"onError"', onError),
      wrappers: wrapRun === undefined ? [] : [readFunction('"wrapRun"', wrapRun)],
      mail:
        mailer === undefined
          ? undefined
          : readMailService(mailer, mailFrom ?? fallbackSender(mailer)),
      commandEntry: commandEntry === undefined ? undefined : readCommandEntry(commandEntry),
      clock: options.clock ?? systemClock,
    };
  });
}

// The records of a blocked process must not expire while it keeps their locks.
function readMaxStall(value: unknown): number {
  const maxStallMs = parseDuration('"maxStall"', value, { allowZero: true });
  checkValue(maxStallMs <= DAY, '"maxStall"', 'at most 24h', value);
  return maxStallMs;
}

// It often comes straight from an environment variable, as text.
function readConcurrency(value: unknown): number {
  const count = typeof value === 'string' ? Number(value) : (value as number);
  const isValid = count === Infinity || (Number.isInteger(count) && count > 0);
  checkValue(isValid, '"concurrency"', 'a positive whole number', value);
  return count;
}

function readCommandEntry(entry: string | readonly string[]): string[] {
  const parts = [entry].flat().map((part) => readText('"commandEntry"', part));
  checkValue(parts.length > 0, '"commandEntry"', 'the path of a file', entry);
  return parts;
}

// It often comes straight from an environment variable, where 'false' would count as true.
function readFlag(what: string, value: unknown): boolean {
  const text = String(value).trim().toLowerCase();
  checkValue(text === 'true' || text === 'false', what, 'true or false', value);
  return text === 'true';
}
