import { describe, expect, it, vi } from 'vitest';
import { Scheduled } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { bootError, bootTask, fail, nothing, runTask } from './helpers.js';

function noting(calls, task) {
  const note = (name) => async () => void calls.push(await Promise.resolve(name));
  return task
    .onFailure(note('onFailure'))
    .after(note('after'))
    .onSuccess(note('onSuccess'))
    .before(note('before'));
}

describe('hooks', () => {
  it.each([
    ['success', nothing, ['before', 'task', 'after', 'onSuccess']],
    ['failure', fail, ['before', 'task', 'onFailure', 'after']],
  ])('run in the order they were added around a %s', async (_, work, expected) => {
    const calls = [];
    const handler = () => {
      calls.push('task');
      work();
    };

    await runTask((schedule) => noting(calls, schedule.call('task', handler)));

    expect(calls).toEqual(expected);
  });

  it('receive the context of a decorated method, and then its outcome', async () => {
    const [before, onFailure] = [vi.fn(), vi.fn()];
    let context;
    class Reports {
      @Scheduled((task) => task.yearly().before(before).onFailure(onFailure))
      async send(given) {
        context = given;
        await given.write('half way');
        fail();
      }
    }
    const { registry } = await boot([Reports]);

    const { error } = await registry.run('Reports.send');

    const outcome = { status: 'failed', error, output: 'half way', isOutputCut: false };
    expect(before.mock.calls).toEqual([[context]]);
    expect(onFailure.mock.calls).toEqual([[context, outcome]]);
  });

  it('fail the run without starting it when `before` throws', async () => {
    const calls = [];
    const handler = vi.fn();

    const { error, app } = await runTask((s) =>
      noting(calls, s.call('task', handler).before(fail)),
    );

    expect(error.message).toBe('boom');
    expect(handler).not.toHaveBeenCalled();
    expect(calls).toEqual(['onFailure', 'after']);
    expect(app.errors).toMatchObject([{ source: 'task' }]);
  });

  it('change nothing when a later one throws', async () => {
    const calls = [];

    const { status, app } = await runTask((s) =>
      noting(calls, s.call('task', nothing).after(fail)),
    );

    const [{ runId }] = await app.registry.history('task');
    expect(status).toBe('succeeded');
    expect(calls).toEqual(['before', 'after', 'onSuccess']);
    expect(app.errors).toEqual([{ error: new Error('boom'), name: 'task', runId, source: 'hook' }]);
  });

  it('count a thrown undefined as a failure', async () => {
    const calls = [];

    const { status } = await runTask((s) =>
      noting(
        calls,
        s.call('task', () => Promise.reject()),
      ),
    );

    expect(status).toBe('failed');
    expect(calls).toContain('onFailure');
  });

  it('run once, however many attempts there are', async () => {
    const calls = [];

    await runTask((schedule) => noting(calls, schedule.call('task', fail).retry({ attempts: 3 })));

    expect(calls).toEqual(['before', 'onFailure', 'after']);
  });

  it('hear of a timeout at once, and not again when the handler ends', async () => {
    const cluster = createCluster();
    const errors = [];
    const { run } = await bootTask(
      (schedule) =>
        schedule
          .call('task', () => cluster.clock.sleep('1m'))
          .timeout('5s')
          .after((_, { error }) => errors.push(error?.code)),
      { cluster },
    );
    void run();

    await cluster.advance('5s');
    expect(errors).toEqual(['TASK_TIMEOUT']);
    await cluster.advance('1m');
    expect(errors).toEqual(['TASK_TIMEOUT']);
  });

  it('run inside wrapRun and under the lock, and not for a skip', async () => {
    const calls = [];
    const wrapRun = async (_, run) => {
      calls.push('enter');
      await run();
      calls.push('leave');
    };
    const runAgain = async () => calls.push((await app.run()).status);
    const app = await bootTask((s) => noting(calls, s.call('task', nothing)).after(runAgain), {
      wrapRun,
    });

    await app.run();

    expect(calls).toEqual(['enter', 'before', 'after', 'onSuccess', 'skipped', 'leave']);
  });

  it.each(['before', 'after', 'onSuccess', 'onFailure'])(
    '%s takes only a function',
    async (hook) => {
      const error = await bootError((schedule) => schedule.call('task', nothing)[hook]('later'));

      expect(error.message).toBe(
        `Task "task": The argument of ${hook}() must be a function, not 'later'.`,
      );
    },
  );
});
