// What the lines use of BullMQ beyond its public API. test/jobs/behaviour/lines.ts holds each
// supported version to it.
import type { Job, Queue, Worker } from 'bullmq';
import { SchedulingError } from '../../support/errors.js';

/** A job's data, its id, how long the limiter is spent, and when the next delayed job is due. */
export type Fetched = [data?: unknown, id?: string, limitMs?: number, delayUntil?: number];

export interface WorkerInside {
  drained: boolean;
  processJob(job: Job, token: string, wantsNext?: () => boolean): Promise<Job | void>;
  nextJobFromJobData(data: unknown, id: string | undefined, token: string): Promise<Job | void>;
  updateDelays(limitMs?: number, delayUntil?: number): void;
}

export interface RedisClient {
  defineCommand(name: string, script: { numberOfKeys: number; lua: string }): void;
  runCommand?(name: string, args: unknown[]): Promise<unknown>;
}

export interface RedisConnection {
  readonly client: Promise<RedisClient>;
  loadCommands(this: object, version: string): void;
}

/** The `backend` of version 6, or the `scripts` of version 5. */
interface Commands {
  moveToActive(...args: unknown[]): Promise<Fetched>;
  remove(jobId: string, removeChildren: boolean): Promise<number>;
}

export interface RedisCommands extends Commands {
  readonly version: string;
  execCommand(client: RedisClient, name: string, args: unknown[]): Promise<unknown>;
}

export interface PostgresCommands extends Commands {
  readonly schema: string;
  readonly connection: { readonly pool: { readonly options?: object } };
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
  run(this: Pick<PostgresCommands, 'query'>, name: string, values: unknown[]): Promise<unknown>;
}

interface Owner {
  readonly backend?: (RedisCommands | PostgresCommands) & { readonly connection: RedisConnection };
  readonly connection?: RedisConnection;
  readonly scripts?: RedisCommands;
}

const WORKER_METHODS = ['processJob', 'nextJobFromJobData', 'updateDelays'];

export function commandsOf(owner: Queue | Worker): RedisCommands | PostgresCommands {
  const { backend, scripts } = owner as unknown as Owner;
  const commands = backend ?? scripts;
  const isKnown = commands && hasMethods(commands, ['moveToActive']);
  if (isKnown && (isRedis(commands) || hasMethods(commands, ['run', 'query']))) return commands;
  throw unknownLayout(owner, 'a backend that is neither its Redis nor its Postgres one');
}

export function isRedis(commands: Commands): commands is RedisCommands {
  return 'execCommand' in commands;
}

export function connectionOf(owner: Queue | Worker): RedisConnection {
  const { backend, connection } = owner as unknown as Owner;
  return (backend?.connection ?? connection)!;
}

export function insideOf(worker: Worker): WorkerInside {
  if (hasMethods(worker, WORKER_METHODS)) return worker as unknown as WorkerInside;
  throw unknownLayout(worker, 'another way to run jobs');
}

/** Fetches a job for a worker, and leaves the rest of what its own fetch does to the caller. */
export function fetchFor(worker: Worker, token: string): Promise<Fetched> {
  const { backend, scripts } = worker as unknown as Owner;
  if (backend) return backend.moveToActive(token, worker.opts.name);
  return connectionOf(worker).client.then((client) =>
    scripts!.moveToActive(client, token, worker.opts.name),
  );
}

/** In early releases of version 5 each job has commands of its own, which nobody could watch. */
export function shareCommands(job: Job, owner: Queue | Worker): void {
  const { scripts } = owner as unknown as Owner;
  if (scripts) useCommands(job, scripts);
}

export function useCommands(job: Job, commands: RedisCommands): void {
  Reflect.set(job, 'scripts' in job ? 'scripts' : 'backend', commands);
}

/** The text of one of the scripts that this copy of BullMQ runs, and its number of keys. */
export function scriptOf(owner: Queue | Worker, name: string): { lua: string; keyCount: number } {
  let found: ReturnType<typeof scriptOf> | undefined;
  const defineCommand: RedisClient['defineCommand'] = (command, { lua, numberOfKeys }) => {
    if (command.startsWith(`${name}:`)) found = { lua, keyCount: numberOfKeys };
  };
  connectionOf(owner).loadCommands?.call({ _client: { defineCommand } }, 'any');
  if (found) return found;
  throw unknownLayout(owner, `no script named ${name}`);
}

/** What tells a queue from all others in a store. On Postgres, BullMQ's own name lacks the schema. */
export function scopeOf(owner: Queue | Worker): string {
  const { schema = 'bullmq' } = ((owner as unknown as Owner).backend ?? {}) as { schema?: string };
  return schema === 'bullmq' ? owner.qualifiedName : `${schema}::${owner.name}`;
}

export function unknownLayout({ name }: Queue | Worker, finding: string): SchedulingError {
  return new SchedulingError(
    'UNSUPPORTED_VERSION',
    `The job policies of the queue "${name}" cannot hold, because the installed BullMQ has ` +
      `${finding}. Upgrade nestjs-scheduling, or go back to the BullMQ that last worked.`,
  );
}

function hasMethods(target: object, names: readonly string[]): boolean {
  return names.every((name) => typeof Reflect.get(target, name) === 'function');
}
