import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { EstimatedClock } from '../../lib/stores/shared/estimated-clock.js';
import { systemClock } from '../../lib/support/clock.js';

const CHECK_EVERY_MS = 10_000;

function setup(phaseMs: number) {
  const server = { offset: 1_800_000_000_000 + phaseMs, asked: 0 };
  const trueTime = () => server.offset + performance.now();
  const clock = new EstimatedClock(
    async () => {
      server.asked++;
      return Math.floor(trueTime() / 1000) * 1000;
    },
    CHECK_EVERY_MS,
    systemClock,
  );

  /** How far the estimate is behind, once any polling has ended. */
  async function lag() {
    const first = clock.now();
    await vi.advanceTimersByTimeAsync(3000);
    await first;
    return trueTime() - (await clock.now());
  }
  return { server, clock, lag };
}

describe('EstimatedClock', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  it.each([0, 1, 333, 999])(
    'is at most a poll behind, and never ahead, at phase %i',
    async (ms) => {
      expect(await setup(ms).lag()).toSatisfy((lag: number) => lag >= 0 && lag <= 40);
    },
  );

  it.each([-86_400_000, -700, 700, 86_400_000])('follows a step of %i ms', async (stepMs) => {
    const { server, lag } = setup(250);
    await lag();

    server.offset += stepMs;
    await vi.advanceTimersByTimeAsync(CHECK_EVERY_MS);

    expect(await lag()).toSatisfy((behind: number) => behind >= 0 && behind <= 40);
  });

  it('stands still rather than run backwards over a small correction', async () => {
    const { server, clock, lag } = setup(250);
    await lag();
    server.offset -= 900;

    const times = [];
    for (let step = 0; step < 200; step++) {
      await vi.advanceTimersByTimeAsync(100);
      times.push(await clock.now());
    }

    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(new Set(times).size).toBeLessThan(times.length);
  });

  it('asks no more once it is stopped', async () => {
    const { server, clock } = setup(0);
    const outcome = expect(clock.now()).rejects.toThrow(/closed/);

    clock.stop();
    await vi.advanceTimersByTimeAsync(3000);

    await outcome;
    expect(server.asked).toBe(1);
  });
});
