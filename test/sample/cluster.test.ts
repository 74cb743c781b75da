import { describe, expect, it } from 'vitest';
import { tally } from '../../scripts/cluster/tally.js';
import { run } from '../package/commands.js';

it('npm run sample:cluster survives the death of a lock holder, and cleans up', async () => {
  const output = await run(['npm', 'run', 'sample:cluster']);

  const [, victim] = output.match(/Killing replica (\d)/);
  const [, heir] = output.match(/Replica (\d) took over/);
  const row = output.match(/│ stock-sync .*/)[0];
  const [occurrences, runs, skipped, duplicates, overlaps] = row.match(/\d+/g).map(Number);
  expect(heir).not.toBe(victim);
  expect(runs).toBe(output.match(/runs stock-sync/g).length);
  expect(skipped).toBeGreaterThan(0);
  expect([occurrences, duplicates, overlaps]).toEqual([runs + skipped, 0, 0]);

  const [, redisAddress] = output.match(/redis:\/\/([\d.]+:\d+)/);
  await expect(fetch(`http://${redisAddress}`)).rejects.toMatchObject({
    cause: { code: 'ECONNREFUSED' },
  });
}, 180_000);

describe('the tally', () => {
  const name = 'sync';
  const started = (replica, scheduledAt, at) => {
    return { type: 'TaskStarted', name, replica, runId: `${replica}@${at}`, scheduledAt, at };
  };
  const ran = (replica, scheduledAt, at, durationMs) => {
    const start = started(replica, scheduledAt, at);
    return [start, { ...start, type: 'TaskSucceeded', durationMs }];
  };

  it('finds an occurrence that ran twice', () => {
    const reports = [...ran(1, 'noon', 0, 5), ...ran(2, 'noon', 10, 5)];

    expect(tally(reports).sync).toMatchObject({ occurrences: 1, duplicates: 1, overlaps: 0 });
  });

  it('finds every run that started during an earlier one', () => {
    const reports = [...ran(1, 'one', 0, 50), ...ran(2, 'two', 10, 5), ...ran(3, 'three', 20, 5)];

    expect(tally(reports).sync).toMatchObject({ runs: 3, duplicates: 0, overlaps: 2 });
  });

  it.each([
    { killedAt: 9, overlaps: 0 },
    { killedAt: 11, overlaps: 1 },
  ])('ends a killed run at the kill ($killedAt)', ({ killedAt, overlaps }) => {
    const kill = { type: 'Killed', replica: 1, at: killedAt };

    expect(tally([started(1, 'one', 0), kill, ...ran(2, 'two', 10, 5)]).sync.overlaps).toBe(
      overlaps,
    );
  });
});
