import { describe, expect, it } from 'vitest';
import { SCHEDULER } from '../../lib/nest/tokens.js';
import { boot, createCluster, times } from '../support/app.js';
import { nothing } from './helpers.js';

/** Boots `define` inside a group, and returns one field of each task's row. */
async function listed(field, configure, define) {
  const { registry } = await boot((schedule) => schedule.group(configure, define), {
    enabled: false,
  });
  return Object.fromEntries((await registry.list()).map((row) => [row.name, row[field]]));
}

describe('groups', () => {
  it('pass on their frequency, which a task can override', async () => {
    const expressions = await listed(
      'expression',
      (task) => task.daily(),
      (group) => {
        group.call('inherits', nothing);
        group.call('overrides', nothing).twiceDaily();
      },
    );

    expect(expressions).toEqual({ inherits: '0 0 * * *', overrides: '0 1,13 * * *' });
  });

  it('pass on their seconds, which a task can override', async () => {
    const cluster = createCluster('2027-03-01T11:59:59Z');
    const define = (group) => {
      group.call('inherits', nothing);
      group.call('overrides', nothing).everyTwentySeconds();
    };
    await boot((s) => s.group((task) => task.everyThirtySeconds(), define), { cluster });

    await cluster.advance('1m');

    expect(times(cluster.runs('inherits'))).toEqual(['12:00:00', '12:00:30']);
    expect(times(cluster.runs('overrides'))).toEqual(['12:00:00', '12:00:20', '12:00:40']);
  });

  it("let an override edit only its own fields, and keep it from the task's siblings", async () => {
    const expressions = await listed(
      'expression',
      (task) => task.weekdays().hourly(),
      (group) => {
        const first = group.call('first', nothing);
        group.call('second', nothing);
        first.at('01:00');
        group.call('third', nothing);
      },
    );

    expect(expressions).toEqual({
      first: '0 1 * * 1-5',
      second: '0 * * * 1-5',
      third: '0 * * * 1-5',
    });
  });

  it.each([
    ['timezone', { before: 'UTC', inner: 'Asia/Dhaka', after: 'UTC' }],
    ['expression', { before: '0 0 * * *', inner: '0 3 * * *', after: '0 0 * * *' }],
  ])('nest, and the inner %s wins', async (field, expected) => {
    const define = (outer) => {
      outer.call('before', nothing);
      outer.group(
        (task) => task.dailyAt('3:00').timezone('Asia/Dhaka'),
        (inner) => inner.call('inner', nothing),
      );
      outer.call('after', nothing);
    };

    expect(await listed(field, (task) => task.daily().timezone('UTC'), define)).toEqual(expected);
  });

  it.each([
    ['onEveryServer', [], { onEveryServer: true }],
    ['environments', ['staging'], { environments: ['staging'] }],
    ['runInBackground', [], { runsInBackground: true }],
    ['evenInMaintenanceMode', [], { evenInMaintenanceMode: true }],
    ['evenWhenPaused', [], { evenWhenPaused: true }],
    ['withoutOverlapping', ['10m'], { capMs: 600_000 }],
  ])('pass on %s to their own tasks only', async (method, args, expected) => {
    const { app } = await boot((schedule) => {
      schedule.group(
        (task) => task[method](...args),
        (group) => group.call('inside', nothing).yearly(),
      );
      schedule.call('outside', nothing).yearly();
    });
    const definitionOf = (name) => app.get(SCHEDULER).find(name).definition;

    expect(definitionOf('inside')).toMatchObject(expected);
    expect(definitionOf('outside')).not.toMatchObject(expected);
    expect(definitionOf('outside')).toMatchObject({ allowsOverlap: false, capMs: 86_400_000 });
  });

  it('combine an inner between() with the outer days(), up to the end of the inner group', async () => {
    const define = (outer) => {
      outer.group(
        (task) => task.between('8:00', '9:00'),
        (inner) => inner.call('inner', nothing),
      );
      outer.call('after', nothing);
    };
    const { registry } = await boot((s) => s.group((task) => task.hourly().days(2), define));
    const next = (name) =>
      registry
        .nextRuns(name, { from: new Date('2027-03-01T00:00:00Z'), count: 3 })
        .map((date) => date.toISOString().slice(5, 13));

    expect(next('inner')).toEqual(['03-02T08', '03-02T09', '03-09T08']);
    expect(next('after')).toEqual(['03-02T00', '03-02T01', '03-02T02']);
  });

  it('add up hooks from the outside in, once for each task, and need no frequency', async () => {
    const calls = [];
    const hooks = (level) => (task) =>
      task
        .before(({ name }) => calls.push(`${name}: ${level} before`))
        .after(({ name }) => calls.push(`${name}: ${level} after`));
    const { registry } = await boot((schedule) =>
      schedule.group(hooks('outer'), (outer) => {
        outer.group(hooks('inner'), (inner) => hooks('own')(inner.call('a', nothing).yearly()));
        outer.call('b', nothing).yearly();
      }),
    );

    await registry.run('a');
    await registry.run('b');

    expect(calls).toEqual([
      ...['a: outer before', 'a: inner before', 'a: own before'],
      ...['a: outer after', 'a: inner after', 'a: own after'],
      ...['b: outer before', 'b: outer after'],
    ]);
  });

  it('call onSuccess for exit code zero and onFailure for any other', async () => {
    const calls = [];
    const hooks = (task) =>
      task
        .onSuccess(({ name }) => calls.push(`${name} succeeded`))
        .onFailure(({ name }, { error }) => calls.push(`${name} failed with ${error.exitCode}`));
    const { registry } = await boot((schedule) =>
      schedule.group(hooks, (group) => [group.exec('true').yearly(), group.exec('false').yearly()]),
    );

    await registry.run('true');
    await registry.run('false');

    expect(calls).toEqual(['true succeeded', 'false failed with 1']);
  });

  it('add up filters', async () => {
    const cluster = createCluster();
    const everyNth = (step) => (occurrence) => occurrence.scheduledAt.getMinutes() % step === 0;
    const configure = (task) => task.everyMinute().when(everyNth(2));
    const define = (group) => group.call('task', nothing).when(everyNth(3));
    await boot((schedule) => schedule.group(configure, define), { cluster });

    await cluster.advance('10m');

    expect(times(cluster.runs())).toEqual(['12:00:00', '12:06:00']);
  });
});
