export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string;
}

/** A request that is turned down, with the status and the reason to answer it with. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

export function json(value: unknown, status = 200): Reply {
  return { status, type: 'application/json', body: JSON.stringify(value) };
}

export function headersOf({ type }: Reply): [name: string, value: string][] {
  return Object.entries({
    'Content-Type': `${type}; charset=utf-8`,
    'Cache-Control': 'no-store',
    'Content-Security-Policy': CONTENT_SECURITY_POLICY,
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
    'X-Frame-Options': 'DENY',
  });
}

/** The entry of `table` that a query parameter names. */
export function choose<T>(table: Record<string, T>, query: URLSearchParams, parameter: string): T {
  const name = query.get(parameter) ?? '';
  if (Object.hasOwn(table, name)) return table[name]!;
  throw new Refusal(400, `"${parameter}" must be one of: ${Object.keys(table).join(', ')}.`);
}
