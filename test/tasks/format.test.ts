import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  decodeEntry,
  decodeState,
  encodeEntry,
  encodeState,
} from '../../lib/tasks/state/format.js';
import { decodeStored, encodeStored } from '../../lib/tasks/stored/stored-format.js';
import { NEVER } from '../../lib/tasks/stored/stored-state.js';

const SEEDED = { seed: 1, numRuns: 300 };
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const instant = fc.oneof(fc.constant(0), fc.integer({ min: 1.7e12, max: 4e12 }));
const gaps = maybe(fc.constant([{ reason: 'filter', count: 2, from: 1000, to: 2000 }]));

const start = {
  owner: fc.string(),
  host: fc.string(),
  pid: fc.nat(),
  number: fc.nat(),
  scheduledAt: instant,
  startedAt: instant,
  trigger: fc.constantFrom('schedule', 'manual'),
  gaps,
};
const run = fc.record({
  ...start,
  status: fc.constantFrom('running', 'restored', 'abandoned'),
  until: instant,
  checkpoint: maybe(fc.json()),
});
const spec = fc.constantFrom(
  undefined,
  { cron: '0 9 * * *', timezone: 'Asia/Tokyo' },
  { cron: '0 * * * *', timezone: 'UTC', windows: [{ start: 0, end: 1, runsInside: true }] },
  { every: 500, timezone: 'UTC' },
);
const schedule = fc.record({ key: fc.string(), since: instant, spec });
const state = {
  v: fc.constant(2),
  schedule: maybe(schedule),
  countsAfter: instant,
  claimed: instant,
  accounted: instant,
  mode: fc.constantFrom('active', 'paused'),
  modeSince: maybe(instant),
  health: fc.constantFrom('ok', 'owed', 'overdue'),
  noSuccessSince: maybe(instant),
  fence: fc.maxSafeNat(),
  runs: fc.nat(),
  ended: fc.nat(),
  open: fc.array(run, { maxLength: 2 }),
  gaps,
  fromALaterRelease: maybe(fc.string()),
};

const stored = (fields) => JSON.parse(JSON.stringify(fields));

describe('what is stored reads back as it was', () => {
  it('for the state of a task', () => {
    const check = (value) => void expect(decodeState(stored(encodeState(value)))).toEqual(value);
    fc.assert(fc.property(fc.record(state), check), SEEDED);
  });

  it('for a stored schedule', () => {
    const value = fc.record({
      ...state,
      schedule,
      createdAt: instant,
      wakeAt: fc.oneof(instant, fc.constantFrom(NEVER, NEVER + 1)),
      counted: fc.nat(),
      data: maybe(fc.json()),
      limit: maybe(fc.nat()),
    });
    const check = (one) => void expect(decodeStored(stored(encodeStored(one)))).toEqual(one);
    fc.assert(fc.property(value, check), SEEDED);
  });

  it('for an entry of the history', () => {
    const end = fc.record({
      status: fc.constantFrom('succeeded', 'failed'),
      durationMs: maybe(fc.nat()),
      output: maybe(fc.string()),
      hadLostLock: maybe(fc.constant(true)),
    });
    const check = (start, end) =>
      void expect(decodeEntry(stored(encodeEntry(start, end)))).toEqual({ v: 2, start, end });
    fc.assert(fc.property(fc.record(start), end, check), SEEDED);
  });
});
