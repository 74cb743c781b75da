import type { AbstractHttpAdapter } from '@nestjs/core';
import type { Outcome } from '../api-types.js';

export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string;
  /** In place of the usual content security policy. */
  readonly policy?: string;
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

export function failure(message: string, status: number): Reply {
  return json({ ok: false, message } satisfies Outcome, status);
}

export function send(adapter: AbstractHttpAdapter, response: unknown, reply: Reply): void {
  for (const [name, value] of headersOf(reply)) adapter.setHeader(response, name, value);
  adapter.reply(response, reply.body, reply.status);
}

function headersOf({ type, policy = CONTENT_SECURITY_POLICY }: Reply): [string, string][] {
  return Object.entries({
    'Content-Type': `${type}; charset=utf-8`,
    'Cache-Control': 'no-store',
    'Content-Security-Policy': policy,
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
