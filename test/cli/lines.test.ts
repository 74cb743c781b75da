import { expect, it } from 'vitest';
import { useRedis } from '../jobs/support/backends.js';
import { parked } from '../jobs/support/queue-app.js';
import { deliveries, failWith, RETRIES, webhooks } from '../steering/webhooks.js';
import { createProject } from './project.js';

const backend = useRedis();
const ID = 'https://ac\x1bme.example/ü';

it('shows and steers a line with no worker alive, and destroys nothing unasked', async () => {
  const jobs = webhooks(backend, { name: 'hooks', handle: failWith('HTTP 503') });
  const worker = await jobs.worker();
  const [first] = await worker.queue.addBulk(deliveries('acme', ID, 4, RETRIES));
  await parked(worker.queue, 4);
  await worker.app.close();
  const { cli } = createProject({ hooks: backend.connection, memory: true });

  const [listed, unasked, unknown] = await Promise.all([
    cli('limits'),
    cli('lines', 'purge', 'hooks', 'acme'),
    cli('lines', 'show', 'hook', ID),
  ]);
  expect(listed.stdout).toMatch(
    /ac\\x1bme.example\/ü .* 4 .* next attempt .* attempt 2 of 5 is next[^]*until [^]*HTTP 503/,
  );
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining('add --yes') });
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('mean "hooks"?') });

  const [skipped] = await Promise.all([
    cli('lines', 'skip', 'hooks', ID, '--job', first.id, '--yes'),
    cli('lines', 'pause', 'hooks', ' acme '),
  ]);
  expect(skipped.stdout).toContain(`Skipped job ${first.id}.`);
  expect((await cli('lines', 'purge', 'hooks', 'acme', '--yes')).stdout).toMatch('Removed 3 jobs');
  expect(JSON.parse((await cli('lines', 'list', '--json')).stdout)).toMatchObject([
    { queue: 'hooks', rows: [{ id: 'acme', paused: true, waiting: 0 }] },
  ]);
  expect((await cli('lines', 'resume', 'hooks', 'acme')).stdout).toContain('Resumed "acme"');
}, 180_000);
