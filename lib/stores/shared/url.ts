import { SchedulingError } from '../../support/errors.js';

/** How a store is called, for the message that refuses anything else. */
export interface Usage {
  readonly factory: string;
  readonly takes: string;
}

export interface UrlUsage extends Usage {
  readonly protocols: readonly string[];
}

/** Never shows the input, which may hold a password. */
export function refuseTarget(usage: Usage, problem: string): never {
  throw new SchedulingError(
    'INVALID_OPTION',
    `${usage.factory}() takes ${usage.takes}, but ${problem}.`,
  );
}

/** Parses a server's URL, and refuses whatever else `target` is. */
export function readUrl(usage: UrlUsage, target: unknown): URL {
  const text = typeof target === 'string' ? target.trim() : (target ?? '');
  if (text === '') {
    const given = typeof target === 'string' ? 'empty text' : String(target);
    refuseTarget(usage, `it was given ${given}. Check that the environment variable is set`);
  }
  if (typeof text !== 'string') {
    refuseTarget(usage, `it was given another kind of ${typeof text}`);
  }
  if (!usage.protocols.some((protocol) => text.toLowerCase().startsWith(`${protocol}://`))) {
    const starts = usage.protocols.map((protocol) => `${protocol}://`).join(' or ');
    refuseTarget(usage, `the URL does not start with ${starts}`);
  }
  try {
    const url = new URL(text);
    decodeURIComponent(url.username + url.password);
    return url;
  } catch {
    refuseTarget(
      usage,
      'the URL is malformed. Check its host and port, and percent-encode any / ? # or % in the password',
    );
  }
}
