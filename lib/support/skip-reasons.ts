import type { MissCause, SkipReason } from './event-types.js';

/** Each reason in words, to follow "was skipped:". */
export const SKIP_REASONS: Readonly<Record<SkipReason, string>> = {
  overlap: 'an earlier run holds its lock',
  'no-room': 'an earlier occurrence still waits for room under the cap on runs',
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

/** Each cause in words, to follow "was missed:". */
export const MISS_CAUSES: Readonly<Record<MissCause, string>> = {
  'store-unavailable': 'the store was unavailable',
  'no-replica': 'no replica that runs it was alive',
  late: 'its replicas were too late, as when an event loop is blocked',
  'data-loss': 'the store lost its data, and with it the record of what ran',
};

/** In place of the words for an overlap, if the run in the way was dead. */
export const HOLDER_DIED = 'the process of an earlier run had died, and its lock had yet to expire';
