import type { SkipReason } from './event-types.js';

/** Each reason in words, to follow "was skipped:". */
export const SKIP_REASONS: Readonly<Record<SkipReason, string>> = {
  overlap: 'an earlier run holds its lock',
  'already-claimed': 'another process has claimed this occurrence',
  paused: 'it is paused',
  maintenance: 'maintenance mode is on',
  environment: 'it does not run in this environment',
  filter: 'a filter declined',
  'filter-error': 'a filter threw',
  'job-dropped': 'another job of the same identity stands in for its job',
  replaced: 'a newer occurrence took its place',
  'no-replica': 'no live replica that has the task took the request',
  'store-unavailable': 'the store is unavailable',
  'shutting-down': 'the process is shutting down',
};
