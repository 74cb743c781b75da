import { writeFileSync } from 'node:fs';
import { Injectable, Scope } from '@nestjs/common';
import { describe, expect, it, vi } from 'vitest';
import { Scheduled } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { bootTask, nothing, read, scratchFile } from '../tasks/helpers.js';

const LOST = { status: 'failed', error: { code: 'LOCK_LOST' } };

/** A cluster, and a function that freezes its process for far longer than a lease. */
function freezable() {
  const cluster = createCluster();
  return { cluster, freeze: () => cluster.clock.stall('1h') };
}

describe('once its lease is lost', () => {
  it('the work of LockService.run does not start', async () => {
    const { cluster, freeze } = freezable();
    const { locks } = await boot([], { cluster });
    const work = vi.fn();

    const [, second] = await Promise.allSettled([locks.run('a', freeze), locks.run('b', work)]);

    expect(work).not.toHaveBeenCalled();
    expect(second).toMatchObject({ reason: { code: 'LOCK_LOST' } });
    expect(await locks.run('b', () => 'free again')).toBe('free again');
  });

  it('a task that was granted along with a blocking one starts under a new lease', async () => {
    const { cluster, freeze } = freezable();
    const handler = vi.fn(({ signal }) => signal.throwIfAborted());
    const { registry } = await boot(
      (schedule) => {
        schedule.call('blocks', freeze).yearly();
        schedule.call('next', handler).yearly();
      },
      { cluster },
    );

    const [, second] = await Promise.all([registry.run('blocks'), registry.run('next')]);

    expect(second).toEqual({ status: 'succeeded' });
    expect(handler).toHaveBeenCalledOnce();
    expect(await registry.history('next')).toMatchObject([{ status: 'succeeded' }]);
  });

  it('a task does not start after wrapRun', async () => {
    const { cluster, freeze } = freezable();
    const handler = vi.fn();
    const wrapRun = (_context, run) => (freeze(), run());
    const { run } = await bootTask((s) => s.call('task', handler), { cluster, wrapRun });

    expect(await run()).toMatchObject(LOST);
    expect(handler).not.toHaveBeenCalled();
  });

  it('a task leaves its output file to the next holder', async () => {
    const { cluster, freeze } = freezable();
    const file = scratchFile();
    writeFileSync(file, 'of another run');
    const wrapRun = (_context, run) => (freeze(), run());
    const { run } = await bootTask((s) => s.call('task', nothing).sendOutputTo(file), {
      cluster,
      wrapRun,
    });

    expect(await run()).toMatchObject(LOST);
    expect(read(file)).toBe('of another run');
  });

  it('neither a task nor its next hook starts, and onFailure hears why', async () => {
    const { cluster, freeze } = freezable();
    const [handler, hook, onFailure] = [vi.fn(), vi.fn(), vi.fn()];
    const { run } = await bootTask(
      (s) => s.call('task', handler).before(freeze).before(hook).onFailure(onFailure),
      { cluster },
    );

    expect(await run()).toMatchObject(LOST);
    expect(hook).not.toHaveBeenCalled();
    expect(handler).not.toHaveBeenCalled();
    expect(onFailure.mock.calls).toMatchObject([[{ name: 'task' }, LOST]]);
  });

  it('a method does not start after its request-scoped provider is made', async () => {
    const { cluster, freeze } = freezable();
    const handler = vi.fn();
    @Injectable({ scope: Scope.REQUEST })
    class Tasks {
      constructor() {
        freeze();
      }

      @Scheduled('0 0 1 1 *', { name: 'task' })
      handle() {
        handler();
      }
    }
    const { registry } = await boot([Tasks], { cluster });

    expect(await registry.run('task')).toMatchObject(LOST);
    expect(handler).not.toHaveBeenCalled();
  });

  it('a task is not tried again', async () => {
    const { cluster, freeze } = freezable();
    const handler = vi.fn(() => {
      freeze();
      throw new Error('boom');
    });
    const { run } = await bootTask((s) => s.call('task', handler).retry({ attempts: 3 }), {
      cluster,
    });

    expect((await run()).status).toBe('failed');
    expect(handler).toHaveBeenCalledOnce();
  });
});
