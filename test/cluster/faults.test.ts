import { describe, expect, it, onTestFinished } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { monotonicNow, replicasOn, violations } from './replicas.js';

async function setup(settings, { persistent = false, skews = [0, 0, 0] } = {}) {
  const redis = await startRedis({ persistent });
  onTestFinished(() => redis.stop());
  const replicas = replicasOn(redis.url, { period: '200ms', lease: '3s', ...settings });
  await Promise.all(skews.map((skewMs) => replicas.start({ skewMs })));
  return { redis, replicas };
}

describe('three processes on one Redis', () => {
  it('run no occurrence twice or early when their clocks disagree', async () => {
    const { replicas } = await setup({ runMs: 5 }, { skews: [300, -3000, 86_400_000] });

    await replicas.nextStart(20);

    expect(violations(replicas.runs())).toEqual([]);
    expect(replicas.runs().filter(({ lateMs }) => lateMs < 0 || lateMs > 60_000)).toEqual([]);
  });

  it('take over after kill -9', async () => {
    const { replicas } = await setup({ runMs: 700 });
    const { child } = await replicas.nextStart();

    child.kill('SIGKILL');
    await child.exited;
    const diedAt = monotonicNow();
    await replicas.nextStart(2);

    expect(violations(replicas.runs(diedAt))).toEqual([]);
  });

  it('signal a holder that was frozen past its lease', async () => {
    const { replicas } = await setup({ runMs: 60_000 });
    const frozen = await replicas.until(() => replicas.all('start')[0]);

    frozen.child.kill('SIGSTOP');
    const successor = await replicas.nextStart();
    frozen.child.kill('SIGCONT');

    const abort = await replicas.until(() => replicas.all('abort')[0]);
    expect(abort).toMatchObject({ runId: frozen.runId, code: 'LOCK_LOST' });
    expect(successor.fencingToken).toBeGreaterThan(frozen.fencingToken);
  });

  it.each([
    ['keeps', true],
    ['loses', false],
  ])('neither repeat nor overlap when Redis restarts and %s its data', async (_, persistent) => {
    const { redis, replicas } = await setup({ runMs: 2500, lease: '10s' }, { persistent });
    await replicas.nextStart();

    await redis.restart();
    await replicas.nextStart(2);

    expect(violations(replicas.runs())).toEqual([]);
  });
});
