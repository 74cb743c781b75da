import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { UnknownTaskError } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';

const nothing = () => {};
const oracle = (name) => JSON.parse(readFileSync(`test/oracle/${name}.json`, 'utf8'));

describe('ScheduleRegistry', () => {
  it('lists JSON-safe rows that every replica agrees on', async () => {
    const cluster = createCluster();
    const tasks = (schedule) =>
      schedule.call('export', nothing).dailyAt('1pm').timezone('europe/berlin').description('CSV');
    const [first, second] = [await boot(tasks, { cluster }), await boot(tasks, { cluster })];
    await cluster.advance('1m');

    const rows = await first.registry.list();

    expect(rows).toStrictEqual(JSON.parse(JSON.stringify(await second.registry.list())));
    expect(rows).toMatchObject([
      {
        name: 'export',
        description: 'CSV',
        expression: '0 13 * * *',
        timezone: 'Europe/Berlin',
        nextRunAt: '2027-03-02T12:00:00.000Z',
        paused: false,
        running: false,
        lastRun: { status: 'succeeded', scheduledAt: '2027-03-01T12:00:00.000Z' },
      },
    ]);
  });

  it.each(['get', 'run', 'pause', 'resume', 'history', 'releaseLock', 'nextRuns', 'remove'])(
    '%s refuses an unknown name and suggests the right one',
    async (method) => {
      const { registry } = await boot((schedule) => schedule.call('invoices', nothing).daily());

      const call = (async () => registry[method]('invoice'))();

      await expect(call).rejects.toThrow(UnknownTaskError);
      await expect(call).rejects.toThrow('Did you mean "invoices"?');
    },
  );

  it('gives the next runs of every oracle case', async () => {
    // A crontab reads a step from * in a day field in another way, so beside the other field it is refused.
    const isRefused = ({ expression }) => ['0 0 */10 * 1', '0 0 15 * */3'].includes(expression);
    const cases = [...oracle('cron-next'), ...oracle('dst')].filter((row) => !isRefused(row));
    const tasks = (schedule) =>
      cases.forEach((row, n) =>
        schedule.call(`${n}`, nothing).cron(row.expression).timezone(row.timezone),
      );
    const { registry } = await boot(tasks, { enabled: false });

    const found = cases.map(({ from }, n) => registry.nextRuns(`${n}`, { from: new Date(from) }));

    expect(found).toEqual(cases.map(({ next }) => next.map((at) => new Date(at))));
  });

  it('says what is due in a minute, or in a second for a task that counts in seconds', async () => {
    const { registry } = await boot((schedule) => {
      schedule.call('nine', nothing).dailyAt('9:00');
      schedule.call('ticks', nothing).everyTenSeconds();
    });

    expect(registry.due(new Date('2027-03-01T09:00:30.5Z'))).toEqual(['nine', 'ticks']);
    expect(registry.due(new Date('2027-03-01T09:00:31Z'))).toEqual(['nine']);
    expect(registry.due(new Date('2027-03-01T09:01:01Z'))).toEqual([]);
  });

  it('runs what is due once across replicas that have no timers', async () => {
    const cluster = createCluster('2027-03-01T12:00:20Z');
    const tasks = (schedule) => {
      schedule.call('noon', nothing).dailyAt('12:00');
      schedule.call('night', nothing).daily();
    };
    const first = await boot(tasks, { cluster, enabled: false });
    const second = await boot(tasks, { cluster, enabled: false });
    await first.registry.run('noon');

    expect(await first.registry.runDue()).toEqual([{ name: 'noon', status: 'succeeded' }]);
    expect(await second.registry.runDue()).toMatchObject([{ reason: 'already-claimed' }]);
    await cluster.advance('1d');
    expect(times(cluster.runs())).toEqual(['12:00:20', '12:00:00']);
  });

  it('adds and removes tasks on this process only', async () => {
    const cluster = createCluster();
    const [{ registry }, other] = [await boot([], { cluster }), await boot([], { cluster })];

    const names = registry.add((schedule) => schedule.call('tenant:7', nothing).everyMinute());
    await cluster.advance('1m');
    expect(() => other.registry.remove('tenant:7')).toThrow('Only other replicas declare');
    registry.remove('tenant:7');
    await cluster.advance('5m');

    expect(other.registry.has('tenant:7')).toBe(false);
    expect(names).toEqual(['tenant:7']);
    expect(times(cluster.runs())).toEqual(['12:00:00']);
  });

  it('adds nothing if one of the tasks has a mistake', async () => {
    const { registry } = await boot([]);
    const tasks = (schedule) => {
      schedule.call('good', nothing).daily();
      schedule.call('bad', nothing);
    };

    expect(() => registry.add(tasks)).toThrow('Task "bad"');
    expect(await registry.list()).toEqual([]);
  });
});
