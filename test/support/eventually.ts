import { vi } from 'vitest';

/**
 * Repeats `check` until it stops throwing, for something in another process or server that sends no
 * event. The limit is there to show the last failure before the test itself times out.
 */
export function eventually<T>(check: () => T | Promise<T>) {
  return vi.waitFor(check, { timeout: 90_000, interval: 20 });
}
