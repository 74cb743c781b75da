import { randomUUID } from 'node:crypto';
import { RELAYED_PREFIX } from '../jobs/queues/relayed.js';
import { SchedulingError } from '../support/errors.js';
import type { Row } from './table.js';

const VERSION = 1;

/** What a row's payload holds, as JSON. Each kind of target adds its own fields. */
export interface Dispatch {
  readonly v: number;
  /** Unlike the id of its row, it is never used again, whatever happens to the table. */
  readonly id: string;
}

export interface Entry<D extends Dispatch> extends Row {
  readonly dispatch: D;
}

/** Where a target notes how far it has come, which counts even if it then fails. */
export interface Handover {
  /** Throws once another relay could have these rows. Call it before each send. */
  checkLock(): void;
  readonly sent: Row[];
  readonly refused: { readonly row: Row; readonly error: unknown }[];
}

/** A queue, or the stored schedules. Each gets its rows in order, and holds up no other. */
export interface Target<D extends Dispatch = Dispatch> {
  readonly name: string;
  /** Resolves once it has connected, so that a process that cannot do so never takes the lock. */
  ready?(): Promise<unknown>;
  /** Rejects at the first failure that another try could get past. */
  handOver(entries: readonly Entry<D>[], handover: Handover): Promise<void>;
}

export function newDispatch(): Dispatch {
  return { v: VERSION, id: RELAYED_PREFIX + randomUUID() };
}

export function readDispatch({ payload }: Row): Dispatch {
  const dispatch = JSON.parse(payload) as Dispatch;
  if (dispatch.v === VERSION) return dispatch;
  throw new SchedulingError(
    'UNREADABLE_RECORD',
    `It has format version ${dispatch.v}, and this release of nestjs-scheduling reads version ${VERSION}.`,
  );
}

/** Whether this library found fault with the dispatch itself, which no later try would change. */
export function isRefusal(error: unknown): boolean {
  return error instanceof SchedulingError && /^INVALID_|^UNREADABLE_/.test(error.code);
}

/** Like `Promise.all`, but nothing is still on its way when it rejects, to arrive out of order. */
export async function allEnded(sends: readonly Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(sends);
  await Promise.all(sends);
}
