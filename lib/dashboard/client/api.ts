import type { Outcome } from '../api-types.js';

/** Long enough for the server to give up on its store first. */
const TIMEOUT_MS = 30_000;

/** Asks the server, at the page's own address. Rejects with a message fit for the reader. */
export async function request<Answer>(method: 'GET' | 'POST', query: string): Promise<Answer> {
  const response = await fetch(`${location.origin}${location.pathname}?${query}`, {
    method,
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error('The server does not answer.');
  });
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && body) return body as Answer;
  throw new Error(explain(response, body as Partial<Outcome> | undefined));
}

function explain({ status, type }: Response, body: Partial<Outcome> | undefined): string {
  if (body?.ok === false && body.message) return body.message;
  const isShutOut = type === 'opaqueredirect' || status === 401 || status === 403;
  if (isShutOut) return 'Access was refused. Reload the page to sign in again.';
  return `The server answered with status ${status}.`;
}
