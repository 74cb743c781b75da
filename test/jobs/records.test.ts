import fc from 'fast-check';
import { expect, it } from 'vitest';
import { SlidingWindow, UNUSED_RATE } from '../../lib/coordination/limits/rate-record.js';
import { OwnerIds } from '../../lib/coordination/owner-ids.js';
import { StoreSession } from '../../lib/coordination/store-session.js';
import { memoryStore } from '../../lib/index.js';
import { JobLine } from '../../lib/jobs/lines/job-line.js';
import { ticketsOf } from '../../lib/jobs/lines/tickets.js';
import { systemClock } from '../../lib/support/clock.js';
import { mostInSpan, range } from './support/measures.js';

const options = { seed: 14, numRuns: 60 };

it('keeps a line in order, however the calls of three processes interleave', async () => {
  const step = fc.record({
    joins: fc.nat(70),
    batch: fc.nat(5),
    leaves: fc.nat(40),
    by: fc.nat(2),
  });
  const property = fc.asyncProperty(
    fc.scheduler(),
    fc.array(step, { maxLength: 12 }),
    async (order, steps) => {
      const store = memoryStore();
      const late =
        (method) =>
        (...args) =>
          order.schedule(Promise.resolve()).then(() => store[method](...args));
      const slow = { name: 'slow', read: late('read'), swap: late('swap'), write: late('write') };
      const open = () =>
        new JobLine(
          new StoreSession(slow, systemClock, console),
          'a:b:line',
          false,
          new OwnerIds(1),
        );
      const lines = range(3).map(open);
      const model = [];
      for (const [number, { joins, batch, leaves, by }] of steps.entries()) {
        const entries = range(joins).map((n) => `t ${number}.${n}`);
        if (batch > 0) entries.push([`batch${number}`, 0, batch]);
        const [joiner, leaver, rival] = range(3).map((n) => lines[(by + n) % 3]);
        await order.waitFor(leaver.refresh());
        const leaving = leaver.front().slice(0, leaves);
        expect(leaving).toEqual(model.slice(0, leaving.length));
        await order.waitFor(
          Promise.all([joiner.join(entries), leaver.leave(leaving), rival.join([])]),
        );
        model.splice(0, leaving.length);
        model.push(...ticketsOf(entries));
      }

      expect(await order.waitFor(lines[0].readAll())).toEqual(model);
      expect(lines[0].length).toBe(model.length);
    },
  );

  await fc.assert(property, options);
});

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
