// The public types of @nestjs/schedule and its `cron`. The app may not have them to import.

/** What `@Cron` was given. It belongs to the method, so every app in the process shares it. */
export interface CronOptions {
  readonly cronTime: CronSource;
  readonly name?: string;
  readonly timeZone?: string;
  readonly utcOffset?: number;
  readonly disabled?: boolean;
  readonly initialDelay?: number;
}

/** An expression, a `Date` or a Luxon `DateTime`. */
export type CronSource = string | { valueOf(): number };

export interface CronTime {
  readonly source: CronSource;
  readonly timeZone?: string | undefined;
  readonly utcOffset?: number | undefined;
}

export interface CronJob {
  readonly cronTime: CronTime;
  readonly waitForCompletion?: boolean;
  start(): void;
  stop(): unknown;
  setTime(time: CronTime): void;
}

export interface SchedulerRegistry {
  getCronJobs(): Map<string, CronJob>;
  addCronJob(name: string, job: CronJob): void;
  getIntervals(): string[];
  getInterval(name: string): NodeJS.Timeout;
  addInterval(name: string, timer: NodeJS.Timeout): void;
  getTimeouts(): string[];
  getTimeout(name: string): NodeJS.Timeout;
  addTimeout(name: string, timer: NodeJS.Timeout): void;
}
