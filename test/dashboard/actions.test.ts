import { expect, it } from 'vitest';
import { createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';
import { oneTask, serve, throwing, untilAborted } from './serve.js';

const task = 'invoices';
const hanging = (schedule) => schedule.call(task, untilAborted).daily();

it('tells how a quick run ended', async () => {
  const { act } = await serve((schedule) => {
    oneTask(schedule);
    schedule.call('broken', throwing('no ledger')).daily();
  });

  expect(await act('run', { task })).toMatchObject({ ok: true, message: 'invoices succeeded.' });
  expect(await act('run', { task: 'broken' })).toMatchObject({
    ok: false,
    message: 'broken failed: no ledger',
  });
});

it('answers while a long run goes on, and refuses a second beside it', async () => {
  const { act, registry } = await serve(hanging);

  expect((await act('run', { task })).message).toBe('Started invoices.');
  expect((await registry.get(task)).running).toBe(true);
  expect((await act('run', { task })).message).toMatch('did not start: another run holds its lock');
});

it('releases only the run that was confirmed, from any replica', async () => {
  const first = await serve(hanging);
  const second = await serve(hanging, { cluster: first.cluster });
  await first.act('run', { task });
  const { holder } = (await second.view('task', { task })).task;

  expect(await second.act('release', { task, run: 'an earlier run' })).toMatchObject({ ok: false });
  expect((await first.registry.get(task)).running).toBe(true);
  expect(await second.act('release', { task, run: holder.runId })).toMatchObject({ ok: true });
  expect((await first.registry.get(task)).running).toBe(false);
});

it('tells a pause by name from a pause of all', async () => {
  const { act, view } = await serve(oneTask);

  await act('pause-all');
  expect(await view('task', { task })).toMatchObject({
    cluster: { paused: true },
    task: { paused: true, pausedByName: false },
  });
  await act('pause', { task });
  await act('resume-all');
  expect(await view('task', { task })).toMatchObject({
    cluster: { paused: false },
    task: { paused: true, pausedByName: true },
  });
  await act('resume', { task });
  expect((await view('task', { task })).task.paused).toBe(false);
});

it('names what is wrong with a request', async () => {
  const { act, view } = await serve(oneTask);
  const refusal = (status, text) => ({ status, ok: false, message: expect.stringContaining(text) });

  expect(await act('run', { task: 'invoice' })).toEqual(refusal(404, 'Did you mean "invoices"?'));
  expect(await act('constructor')).toEqual(refusal(400, '"action" must be one of: run,'));
  expect(await view('tasks', { filter: 'x' })).toEqual(refusal(400, '"filter" must be one of'));
  expect(await view('tasks', { search: 'x'.repeat(201) })).toEqual(refusal(400, 'up to 200'));
});

it('never claims success while the store is down', async () => {
  const cluster = createCluster();
  const store = unreliableStore(cluster.clock).link();
  const { act } = await serve(oneTask, { cluster, store });
  store.faults.isDown = true;

  for (const action of ['run', 'pause', 'resume', 'release', 'pause-all', 'resume-all']) {
    const { ok, message } = await act(action, { task });
    expect({ action, ok }).toEqual({ action, ok: false });
    expect(message).toMatch('store is unavailable');
  }
});
