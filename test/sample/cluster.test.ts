import { beforeAll, describe, expect, it } from 'vitest';
import { tally } from '../../scripts/cluster/tally.js';
import { run } from '../package/commands.js';

describe('npm run sample:cluster', () => {
  let output: string;

  beforeAll(async () => {
    output = await run(['npm', 'run', 'sample:cluster']);
  }, 240_000);

  function countsOf(task: string) {
    const row = output.match(new RegExp(`│ ${task} .*`))[0];
    const [occurrences, runs, resumed, skipped, duplicates, overlaps] = row
      .match(/\d+/g)
      .map(Number);
    return { occurrences, runs, resumed, skipped, duplicates, overlaps };
  }

  it('finishes the billing of a killed replica from its checkpoint', () => {
    const [, victim] = output.match(/Killing replica (\d) .* billing/);
    const [, heir, period] = output.match(/Replica (\d) finished the billing of (\S+)\./);
    const chargedBy = (replica) => {
      const line = new RegExp(`replica ${replica} charges customer (\\d), .* ${period}/`, 'g');
      return [...output.matchAll(line)].map(([, customer]) => Number(customer));
    };
    const [before, after] = [chargedBy(victim), chargedBy(heir)];

    expect([...new Set([...before, ...after])]).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    // Only the charge that was under way at the kill may be sent again.
    expect(after[0]).toBeGreaterThanOrEqual(before.at(-1));
    expect(countsOf('billing')).toMatchObject({ duplicates: 0, overlaps: 0 });
    expect(countsOf('billing').resumed).toBeGreaterThan(0);
  });

  it('passes on the lock of a killed replica', () => {
    const [, victim] = output.match(/Killing replica (\d) .* stock-sync/);
    const [, heir] = output.match(/Replica (\d) took over/);
    const { occurrences, runs, skipped, ...faults } = countsOf('stock-sync');

    expect(heir).not.toBe(victim);
    expect(runs).toBe(output.match(/runs stock-sync/g).length);
    expect(skipped).toBeGreaterThan(0);
    expect(occurrences).toBe(runs + skipped);
    expect(faults).toEqual({ resumed: 0, duplicates: 0, overlaps: 0 });
  });

  it('stops its Redis', async () => {
    const [, redisAddress] = output.match(/redis:\/\/([\d.]+:\d+)/);

    await expect(fetch(`http://${redisAddress}`)).rejects.toMatchObject({
      cause: { code: 'ECONNREFUSED' },
    });
  });
});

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

  it('counts a resumed run once, and ends its first start at the kill', () => {
    const first = started(1, 'noon', 0);
    const second = { ...first, replica: 2, resumed: 1, at: 10 };
    const end = { ...second, type: 'TaskSucceeded', durationMs: 50 };
    const { sync } = tally([first, { type: 'Killed', replica: 1, at: 5 }, second, end]);

    expect(sync).toMatchObject({ runs: 1, resumed: 1, duplicates: 0, overlaps: 0 });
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
