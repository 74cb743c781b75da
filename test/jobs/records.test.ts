import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SlidingWindow, UNUSED_RATE } from '../../lib/coordination/limits/rate-record.js';
import { mostInSpan } from './support/measures.js';

const options = { seed: 14, numRuns: 60 };

it('allows at most max starts in any span, and opens when it says that it will', () => {
  const gaps = fc.array(fc.oneof(fc.nat(3), fc.nat(400)), { minLength: 50, maxLength: 300 });
  const property = fc.property(fc.integer({ min: 1, max: 30 }), gaps, (max, gapsMs) => {
    const window = new SlidingWindow(1000);
    const starts = [];
    let [record, now] = [UNUSED_RATE, 1_000_000];
    for (const gapMs of gapsMs) {
      now += gapMs;
      const hasRoom = window.room(record, max, now) > 0;
      expect(window.opensAt(record, max) <= now).toBe(hasRoom);
      if (!hasRoom) {
        expect(starts.filter((at) => at > now - 1010).length).toBeGreaterThanOrEqual(max);
      } else record = window.withStart(record, (starts[starts.length] = now), now);
    }

    expect(mostInSpan(starts, 1000)).toBeLessThanOrEqual(max);
    expect(record.starts.length).toBeLessThanOrEqual(101);
  });

  fc.assert(property, options);
});
