import { afterAll, beforeAll, expect, it } from 'vitest';
import { createProject } from '../cli/project.js';
import { startRedis } from '../support/redis-server.js';

const PATIENCE = { timeout: 90_000, interval: 100 };

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

it.each([
  ['SIGKILL', 'died', /^(?![^]*"resumes")/],
  ['SIGTERM', 'shutdown', /"resumes" was cut short, and will be resumed/],
])(
  'resumes a run after %s, on a replica that starts only later',
  async (signal, cause, farewell) => {
    const options = { namespace: signal, lease: '5s', shutdownTimeout: '100ms' };
    const { cli, journal } = createProject({ tasks: ['resumes'], storeUrl: redis.url, options });
    const first = cli('test', 'resumes');
    await expect.poll(journal, PATIENCE).toEqual(['start 0']);

    first.child.kill(signal);
    expect((await first).stdout).toMatch(farewell);
    const worker = cli('work');
    await expect.poll(journal, PATIENCE).toEqual(['start 0', 'start 1']);
    worker.child.kill();
    await worker;

    const [{ lastRun }] = JSON.parse((await cli('list', '--json')).stdout);
    expect(lastRun).toMatchObject({
      status: 'succeeded',
      pid: first.child.pid,
      resumptions: [{ cause, pid: worker.child.pid }],
    });
  },
  180_000,
);
