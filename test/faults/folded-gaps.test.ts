import fc from 'fast-check';
import { expect, it } from 'vitest';
import { withGap } from '../../lib/tasks/state/task-state.js';

it('folds skips into a row from the first to the last, in whatever order they were noted', () => {
  const skipOf = (at) => ({ reason: 'overlap', count: 1, from: at, to: at });

  fc.assert(
    fc.property(fc.uniqueArray(fc.nat(), { minLength: 1 }), (instants) => {
      const [from, to] = [Math.min(...instants), Math.max(...instants)];

      const gaps = (instants.map(skipOf) as never[]).reduce(withGap, []);

      expect(gaps).toEqual([{ ...skipOf(to), from, count: instants.length }]);
    }),
    { seed: 1 },
  );
});
