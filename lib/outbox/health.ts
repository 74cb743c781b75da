import { MINUTE } from '../support/duration.js';
import { messageOf } from '../support/text.js';
import type { OutboxTable } from './table.js';

/** What the outbox holds for all targets together, or why that is not known. */
export type OutboxHealth = {
  readonly status: 'up' | 'down';
  readonly waiting?: number;
  readonly longestWaitMs?: number;
  readonly setAside?: number;
  readonly error?: string;
};

/** Far longer than another relay takes to step in after a crash. */
const LONGEST_HEALTHY_WAIT_MS = 5 * MINUTE;

/** Resolves to nothing in an app that has no outbox. */
export async function examineOutbox(table?: OutboxTable): Promise<OutboxHealth | undefined> {
  try {
    const backlog = await table?.backlog();
    if (!backlog) return undefined;
    const longestWaitMs = Math.max(0, ...backlog.map((row) => row.longestWaitMs));
    return {
      status: longestWaitMs > LONGEST_HEALTHY_WAIT_MS ? 'down' : 'up',
      waiting: backlog.reduce((sum, row) => sum + row.waiting, 0),
      longestWaitMs,
      setAside: backlog.reduce((sum, row) => sum + row.setAside, 0),
    };
  } catch (error) {
    return { status: 'down', error: messageOf(error) };
  }
}
