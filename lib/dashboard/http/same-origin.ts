import type { IncomingHttpHeaders } from 'node:http';
import { Refusal } from './reply.js';

/**
 * Refuses what another site's page has a browser send. It trusts only headers that no script can
 * set: where CORS is permissive, a script could read a token or forge `X-Forwarded-Host`.
 */
export function requireSameOrigin(headers: IncomingHttpHeaders): void {
  if (isSameOrigin(headers)) return;
  throw new Refusal(
    403,
    'This request seems to come from another site. If it did not, serve the dashboard over ' +
      'HTTPS, or have the proxy pass the Host header on unchanged.',
  );
}

function isSameOrigin(headers: IncomingHttpHeaders): boolean {
  const { 'sec-fetch-site': site, origin, host = headers[':authority'] } = headers;
  if (site !== undefined) return site === 'same-origin' || site === 'none';
  // Over plain HTTP browsers send only this, on every POST and every read from another origin.
  if (origin === undefined) return true;
  return URL.canParse(origin) && new URL(origin).host === host;
}
