// The words that the CLI and the dashboard share. The page's bundle includes this file.
import type { FirstJob, LineRow, WaitsFor } from './line-row.js';

/** Each completes "It waits for". */
const CAUSES: Record<WaitsFor, string> = {
  'running-job': 'a running job to end',
  delay: "the first job's delay",
  retry: "the first job's next attempt",
  rate: 'the rate limit',
  breaker: 'the pause after failures to end',
  'limit-function': 'its limit function, which throws or hangs',
  store: 'the store, which does not answer',
  paused: 'someone to resume it',
  'queue-paused': 'someone to resume the whole queue',
  worker: 'a free worker',
};

/** Ids in it are as the user wrote them. */
export function causeInWords({ waitsFor, blockedBy, id }: LineRow): string {
  if (!waitsFor) return 'nothing';
  if (!blockedBy || blockedBy.id === id) return CAUSES[waitsFor];
  if (waitsFor === 'paused') return `someone to resume "${blockedBy.id}"`;
  return `${CAUSES[waitsFor]} (${blockedBy.id === '*' ? 'for all jobs' : `for "${blockedBy.id}"`})`;
}

export function attemptInWords({ state, attemptsMade, attempts }: FirstJob): string {
  if (attemptsMade === undefined) return 'failed for good, and was removed';
  if (state === 'failed') return `failed for good at attempt ${attemptsMade} of ${attempts}`;
  // A job that is retried by hand keeps its count.
  const attempt = `attempt ${attemptsMade + 1} of ${Math.max(attempts!, attemptsMade + 1)}`;
  return state === 'running' ? `${attempt} is running` : `${attempt} is next`;
}
