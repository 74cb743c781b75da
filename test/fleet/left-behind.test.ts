import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { storedFleet } from '../stored/digests.js';
import { createFleet } from '../support/fleet.js';

describe('a resumable run whose task a deploy renames', () => {
  const named =
    (name, configure = (task) => task) =>
    (schedule, { work }) =>
      configure(schedule.call(name, ({ signal }) => work('10m', signal)))
        .dailyAt('12:00')
        .resumable();

  it.each([
    ['stop', undefined],
    ['kill', undefined],
    ['stop', (task) => task.allowOverlapping()],
  ])('is reported once after a %s, and goes on under the name given', async (end, configure) => {
    const fleet = createFleet();
    const old = await fleet.join(named('bill', configure));
    await fleet.advance('1m');
    await fleet[end](old);

    const renamed = await fleet.joinMany(2, named('invoice'));
    await fleet.advance('3m');

    const errors = renamed.flatMap((replica) => replica.errors);
    expect(errors).toMatchObject([{ name: 'bill', error: { code: 'RUN_ORPHANED' } }]);
    expect(errors[0].error.message).toContain('name("bill")');
    await fleet.join(named('bill', configure));
    await fleet.advance('2s');
    expect(fleet.cluster.runs()).toMatchObject([{ name: 'bill', status: 'running', resumed: 1 }]);
  });

  it('is not reported if it had ended', async () => {
    const fleet = createFleet();
    const old = await fleet.join(named('bill'));
    await fleet.advance('11m');
    await fleet.stop(old);

    const { errors } = await fleet.join(named('invoice'));
    await fleet.advance('3m');

    expect(errors).toEqual([]);
  });
});

describe('stored schedules whose package is renamed', () => {
  function packages() {
    const directory = mkdtempSync(join(tmpdir(), 'renamed-'));
    const cwd = vi.spyOn(process, 'cwd').mockReturnValue(directory);
    onTestFinished(() => {
      cwd.mockRestore();
      rmSync(directory, { recursive: true });
    });
    const fleet = storedFleet();
    async function workerOf(name, options = {}) {
      writeFileSync(join(directory, 'package.json'), JSON.stringify({ name }));
      const worker = await fleet.worker(options);
      await fleet.advance('2s');
      return worker;
    }
    return { ...fleet, workerOf };
  }

  it('are reported with their namespace, for as long as no live replica has it', async () => {
    const { workerOf, advance, stop } = packages();
    const old = await workerOf('shop');
    await old.schedules.set('digest', 'a', { cron: '0 9 * * *' });
    const renamed = await workerOf('store');
    expect(renamed.errors).toEqual([]);

    await stop(old);
    await advance('3m');

    expect(renamed.codes()).toEqual(['NAMESPACE_CONFLICT']);
    const { status, conflicts } = await renamed.health();
    expect([status, conflicts]).toEqual(['down', [expect.stringContaining('option to "shop"')]]);
    await workerOf('store', { namespace: 'shop' });
    await advance('1m');
    expect(await renamed.health()).toEqual({ status: 'up' });
  });

  it('are not mistaken for those of another app that has been deployed since', async () => {
    const { workerOf, advance, stop } = packages();
    const other = await workerOf('shop');
    await other.schedules.set('digest', 'a', { cron: '0 9 * * *' });
    await stop(await workerOf('blog'));
    await stop(other);
    await stop(await workerOf('shop'));

    const blog = await workerOf('blog');
    await advance('2m');

    expect(blog.errors).toEqual([]);
  });
});
