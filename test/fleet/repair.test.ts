import { expect, it } from 'vitest';
import { repair } from '../../lib/tasks/state/repair.js';
import { NEW_STATE } from '../../lib/tasks/state/task-state.js';

it('leaves a queued occurrence to be reported, though a spare was the first to find the data lost', () => {
  const queued = { scheduledAt: 2000, waitsFor: 'room' } as const;
  const known = { ...NEW_STATE, claimed: 2000, accounted: 2000, queued };
  const bySpare = repair(undefined, { known: NEW_STATE, isCurrent: false, leaseMs: 1000 }, 2100);

  const state = repair(bySpare, { known, isCurrent: true, leaseMs: 1000 }, 2200);

  expect(state).toMatchObject({ claimed: 2100, accounted: 1999, queued: undefined });
});
