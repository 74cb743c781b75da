import type { MailService } from './hooks/mail-types.js';

/** What a task adds to the options of a job that it dispatches. They are stored with the job. */
export interface OccurrenceOptions {
  /** In epoch milliseconds. */
  readonly scheduledAt: number;
  /** Makes the occurrence part of the job's identity, so that no owed job replaces another. */
  readonly isCatchUp?: true;
}

/** The part of a BullMQ queue that a task needs. */
export interface JobQueue {
  add(name: string, data: unknown, options: OccurrenceOptions): Promise<{ readonly name: string }>;
}

/** What the app lends to tasks that reach beyond their own code. */
export interface Host {
  readonly mail: MailService | undefined;
  /** What `node` is given to start the app's CLI: its options, if any, and then the file. */
  readonly commandEntry: readonly string[] | undefined;
  /** False in a process that runs tasks only when asked to. */
  readonly runsSchedule: boolean;
  /** Refuses a name that the app has not registered. The queue itself may be made later. */
  findQueue(name: string): () => JobQueue;
}
