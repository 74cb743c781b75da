import { Redis } from 'ioredis';
import { expect, it, onTestFinished } from 'vitest';
import { SchedulingHealthIndicator } from '../../lib/health/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot, defining } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { startRedis } from '../support/redis-server.js';
import { nothing } from '../tasks/helpers.js';

it.each([
  ['is out of memory', 'config set maxmemory 1', 'config set maxmemory 0', /OOM/],
  [
    'lacks replicas',
    'config set min-replicas-to-write 1',
    'config set min-replicas-to-write 0',
    /NOREPLICAS/,
  ],
  [
    'forbids writes',
    'acl setuser default -@write',
    'acl setuser default +@all',
    /can't run|NOPERM|no permissions/,
  ],
])('reports a Redis that %s as down until it takes writes', async (_, refuse, allow, reason) => {
  const redis = await startRedis();
  const admin = new Redis(redis.url);
  onTestFinished(() => (admin.disconnect(), redis.stop()));
  const send = (line) => admin.call(...(line.split(' ') as [string]));
  const tasks = defining((schedule) => schedule.call('bill', nothing).everySecond());
  const { app, logs, next, registry } = await boot([tasks, SchedulingHealthIndicator], {
    store: redisStore(redis.url),
  });
  const health = async () => (await app.get(SchedulingHealthIndicator).isHealthy()).scheduling;
  const recoveries = () => logs.filter((line) => line.includes('answers again'));
  await next('TaskSucceeded');
  expect(await health()).toEqual({ status: 'up' });

  await send(refuse);
  await eventually(() => expect(logs.join('\n')).toMatch(reason));
  await registry.list();

  expect(await health()).toEqual({ status: 'down', storeError: expect.stringMatching(reason) });
  expect(recoveries()).toEqual([]);

  await send(allow);
  await next('TaskSucceeded');

  expect(await health()).toEqual({ status: 'up' });
  expect(recoveries()).toHaveLength(1);
});
