import { readUrl } from '../../stores/shared/url.js';
import { formatDuration, SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import type { Filter } from '../definition/task-definition.js';
import type { Run } from '../run/run.js';
import { quietly } from './surround.js';

/** Whether to send a ping: a boolean, or a function that is asked at each run. */
export type PingCondition = boolean | Filter;

/** The URL of a conditional ping. It may be missing as long as the condition is `false`. */
export type PingUrl = string | URL | undefined;

const DEADLINE_MS = 10 * SECOND;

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
      if (condition !== true && !(await condition({ name, scheduledAt }))) return;
      const problem = await request(run, url, headers);
      if (problem) throw new SchedulingError('NOTIFICATION_FAILED', `${method}() ${problem}.`);
    });
}

// `fetch` refuses a URL that has credentials in it.
function takeCredentials(url: URL): Record<string, string> {
  if (url.username === '' && url.password === '') return {};
  const pair = decodeURIComponent(`${url.username}:${url.password}`);
  url.username = url.password = '';
  return { authorization: `Basic ${Buffer.from(pair).toString('base64')}` };
}

/** Resolves to what went wrong, if anything did. */
async function request(
  { runtime }: Run,
  url: URL,
  headers: Record<string, string>,
): Promise<string | undefined> {
  // Not the run's signal: the ping about a timeout is sent after that has aborted.
  const deadline = new AbortController();
  const timer = runtime.clock.setTimer(() => deadline.abort(), DEADLINE_MS, true);
  try {
    const response = await fetch(url, { headers, signal: deadline.signal });
    await response.body?.cancel();
    return response.ok ? undefined : `was answered with status ${response.status}`;
  } catch (error) {
    if (deadline.signal.aborted) return `got no answer within ${formatDuration(DEADLINE_MS)}`;
    const code = (error as { cause?: { code?: string } }).cause?.code;
    return `could not reach its URL${code ? ` (${code})` : ''}`;
  } finally {
    timer.cancel();
  }
}
