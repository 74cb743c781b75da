import { setTimeout as pause } from 'node:timers/promises';
import { digest } from '../../coordination/keys.js';
import type { Versioned } from '../../coordination/record-format.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import type { Cluster } from '../../tasks/cluster.js';
import { DAY, SECOND } from '../../support/duration.js';
import { isOutage } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';
import type { Outcome } from '../api-types.js';
import { Refusal } from '../http/reply.js';

/** Says that some replica has taken up a request, and later what came of it. */
interface ActionRecord extends Versioned<1> {
  readonly outcome?: Outcome;
}

const actionKind: RecordKind<ActionRecord> = { version: 1, ttlMs: () => DAY };

/** Longer than a run waits for a replica to take it, and shorter than the page waits for us. */
const WAIT_MS = 15 * SECOND;
const POLL_MS = 200;

/**
 * Performs a request once, however often and to whichever replicas it is sent. Its copies have the
 * same query, which the sender makes unique with a `key`, and they get the outcome of the first.
 */
export async function performOnce(
  { session, runtime, pendingWrites }: Cluster,
  query: URLSearchParams,
  perform: () => Promise<Outcome>,
): Promise<Outcome> {
  const key = runtime.key('action', digest(query.toString()));
  const record = new StoredRecord(session, key, actionKind);
  if (!(await claim(record))) return awaitOutcome(record);

  const remember = (outcome: Outcome): void =>
    void pendingWrites.send(() => record.change((stored) => ({ ...stored, v: 1, outcome })));
  try {
    const outcome = await perform();
    remember(outcome);
    return outcome;
  } catch (error) {
    remember({ ok: false, message: messageOf(error) });
    throw error;
  }
}

async function claim(record: StoredRecord<ActionRecord>): Promise<boolean> {
  try {
    return await record.update((stored) =>
      stored ? { result: false } : { next: { v: 1 }, result: true },
    );
  } catch (error) {
    if (!isOutage(error)) throw error;
    throw new Refusal(503, `${messageOf(error)} This request changed nothing.`);
  }
}

async function awaitOutcome(record: StoredRecord<ActionRecord>): Promise<Outcome> {
  const deadline = performance.now() + WAIT_MS;
  while (!record.value?.outcome && performance.now() < deadline) {
    await pause(POLL_MS, undefined, { ref: false });
    await record.read();
  }
  const message = 'This was sent before, and it is not known what came of it. It was not repeated.';
  return record.value?.outcome ?? { ok: false, message };
}
