import type { Outcome } from '../api-types.js';

/** Long enough for the server to give up on its store first. */
const TIMEOUT_MS = 30_000;

/**
 * A request that failed, with a message fit for the reader.
 * - `refused`: the guard does not let the reader in.
 * - `rejected`: the dashboard answered, and says why not.
 * - `unanswered`: the request may or may not have arrived.
 */
export class Problem extends Error {
  constructor(
    readonly kind: 'refused' | 'rejected' | 'unanswered',
    message: string,
  ) {
    super(message);
  }
}

/** Asks the server, at the page's own address. Rejects with a `Problem`. */
export async function request<Answer>(method: 'GET' | 'POST', query: string): Promise<Answer> {
  const response = await fetch(`${location.origin}${location.pathname}?${query}`, {
    method,
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Problem('unanswered', 'The server does not answer.');
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && body) return body as Answer;
  throw problemOf(response, body as Partial<Outcome> | undefined);
}

function problemOf({ ok, status, type }: Response, body: Partial<Outcome> | undefined): Problem {
  const message = typeof body?.message === 'string' ? body.message : undefined;
  if (type === 'opaqueredirect' || status === 401 || status === 403) {
    return new Problem('refused', message ?? 'The session may have expired.');
  }
  if (body?.ok === false && message) return new Problem('rejected', message);
  if (ok) return new Problem('unanswered', 'The answer of the server could not be read.');
  // A proxy answers with a 5xx whether or not it has passed the request on.
  const kind = status >= 500 ? 'unanswered' : 'rejected';
  return new Problem(kind, `The server answered with status ${status}.`);
}
