import { readUrl } from '../../stores/shared/url.js';
import { setDeadline, sleep } from '../../support/clock.js';
import { formatDuration, SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { answerOf } from '../../support/observable.js';
import type { Filter } from '../definition/task-definition.js';
import type { Run } from '../run/run.js';
import { quietly } from './surround.js';

/** Whether to send a ping: a boolean, or a function that is asked at each run. */
export type PingCondition = boolean | Filter;

/** The URL of a conditional ping. It may be missing as long as the condition is `false`. */
export type PingUrl = string | URL | undefined;

/** Why a request did not count as a ping. */
interface Failure {
  readonly problem: string;
  readonly isWorthRetrying: boolean;
}

/** For all attempts together, because the task's lock is held meanwhile. */
const DEADLINE_MS = 10 * SECOND;
const RETRY_PAUSES_MS = [250, SECOND];

/** The bodies with which healthchecks.io answers 200 to a ping that it has ignored. */
const IGNORED = new Map<string, Failure>([
  [
    'OK (not found)',
    { problem: 'was ignored: the monitor has no check with that URL', isWorthRetrying: false },
  ],
  [
    'OK (rate limited)',
    { problem: 'was ignored: the monitor gets too many pings', isWorthRetrying: true },
  ],
]);
const BODY_BYTES_READ = 32;

/**
 * A step that sends a GET request and never throws, or nothing if `condition` is `false`. Any part
 * of the URL can be a secret, so messages name `method` instead and carry no cause.
 */
export function pingStep(
  method: string,
  condition: PingCondition,
  given: PingUrl,
): ((run: Run) => Promise<void>) | undefined {
  if (condition === false) return undefined;
  if (condition !== true && typeof condition !== 'function') {
    const message = `${method}() takes a boolean or a function first, and then the URL.`;
    throw new SchedulingError('INVALID_OPTION', message);
  }
  const usage = { factory: method, takes: 'a URL', protocols: ['http', 'https'] };
  const url = readUrl(usage, given instanceof URL ? given.href : given);
  const headers = takeCredentials(url);

  return (run) =>
    quietly(run, async () => {
      const { name, scheduledAt } = run.context;
      if (condition !== true && !(await answerOf(condition({ name, scheduledAt })))) return;
      const failure = await deliver(run, url, headers);
      if (!failure) return;
      throw new SchedulingError('NOTIFICATION_FAILED', `${method}() ${failure.problem}.`);
    });
}

// `fetch` refuses a URL that has credentials in it.
function takeCredentials(url: URL): Record<string, string> {
  if (url.username === '' && url.password === '') return {};
  const pair = decodeURIComponent(`${url.username}:${url.password}`);
  url.username = url.password = '';
  return { authorization: `Basic ${Buffer.from(pair).toString('base64')}` };
}

/** Resolves to what went wrong in the last attempt, unless one got through. */
async function deliver(
  { runtime: { clock } }: Run,
  url: URL,
  headers: Record<string, string>,
): Promise<Failure | undefined> {
  // Not the run's signal: the ping about a timeout is sent after that has aborted.
  const deadline = new AbortController();
  const timer = setDeadline(clock, () => deadline.abort(), DEADLINE_MS, true);
  let failure = await request(url, headers, deadline.signal);
  for (const pauseMs of RETRY_PAUSES_MS) {
    if (!failure?.isWorthRetrying) break;
    await sleep(clock, pauseMs, deadline.signal);
    if (deadline.signal.aborted) break;
    failure = await request(url, headers, deadline.signal);
  }
  timer.cancel();
  return failure;
}

async function request(
  url: URL,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  try {
    const response = await fetch(url, { headers, signal });
    // A monitor that has said 2xx has the ping, even if its body then breaks off.
    if (response.ok) return IGNORED.get(await startOfBody(response).catch(() => ''));
    await response.body?.cancel();
    const { status } = response;
    const isWorthRetrying = status >= 500 || status === 408 || status === 429;
    return { problem: `was answered with status ${status}`, isWorthRetrying };
  } catch (error) {
    if (signal.aborted) {
      return {
        problem: `got no answer within ${formatDuration(DEADLINE_MS)}`,
        isWorthRetrying: false,
      };
    }
    const code = (error as { cause?: { code?: string } }).cause?.code;
    return { problem: `could not reach its URL${code ? ` (${code})` : ''}`, isWorthRetrying: true };
  }
}

async function startOfBody({ body }: Response): Promise<string> {
  let start = '';
  for await (const chunk of body ?? []) {
    start += Buffer.from(chunk.subarray(0, BODY_BYTES_READ)).toString();
    if (start.length >= BODY_BYTES_READ) break;
  }
  return start.trim();
}
