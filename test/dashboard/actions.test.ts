import { describe, expect, it } from 'vitest';
import { OnSchedule, StoredSchedules } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';
import { noTasks, oneTask, serve, throwing, untilAborted } from './serve.js';

const task = 'invoices';
const hanging = (schedule) => schedule.call(task, untilAborted).daily();

it('tells how a quick run ended', async () => {
  const { act } = await serve((schedule) => {
    oneTask(schedule);
    schedule.call('broken', throwing('\x1b[31mno ledger\x1b[0m')).daily();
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

it('does not call a task resumed while all are paused', async () => {
  const { act, registry } = await serve(oneTask);
  await registry.pause(task);
  await registry.pauseAll();

  expect((await act('resume', { task })).message).toMatch('not run until all tasks are resumed');
});

describe('a request with a key', () => {
  it('is performed once, by whichever replicas get it and whenever', async () => {
    const first = await serve(oneTask);
    const second = await serve(oneTask, { cluster: first.cluster });
    const request = { task, key: 'one' };

    const outcomes = await Promise.all([first, second].map(({ act }) => act('run', request)));
    await first.cluster.advance('1h');
    outcomes.push(await second.act('run', request));

    expect(outcomes.map(({ message }) => message)).toEqual(Array(3).fill('invoices succeeded.'));
    expect(first.cluster.runs()).toHaveLength(1);
    await first.act('run', { task, key: 'two' });
    expect(first.cluster.runs()).toHaveLength(2);
  });

  it('does not undo what was done after its first arrival', async () => {
    const { act, registry, app } = await serve(oneTask);
    const schedules = app.get(StoredSchedules);
    const send = async () => {
      await act('pause', { task, key: 'one' });
      await act('delete-stored', { handler: 'digest', id: '7', key: 'two' });
    };
    await schedules.set('digest', 7, { every: '1h' });
    await send();
    expect(await schedules.count('digest')).toBe(0);
    await registry.resume(task);
    await schedules.set('digest', 7, { every: '1h' });

    await send();

    expect((await registry.get(task)).paused).toBe(false);
    expect(await schedules.count('digest')).toBe(1);
  });
});

it('runs a stored schedule on the replica that has its handler', async () => {
  const sent = [];
  class Digests {
    @OnSchedule('digest')
    send({ id }) {
      sent.push(id);
    }
  }
  const { act, app, cluster } = await serve(noTasks, { enabled: false });
  await boot([Digests], { cluster, namespace: 'shop' });
  await app.get(StoredSchedules).set('digest', 'acme', { cron: '0 9 * * *' });

  let outcome;
  void act('run-stored', { handler: 'digest', id: 'acme' }).then((answer) => (outcome = answer));
  await expect
    .poll(() => cluster.advance('1s').then(() => outcome), { timeout: 20_000 })
    .toMatchObject({ ok: true });

  expect(sent).toEqual(['acme']);
});

it('names what is wrong with a request', async () => {
  const { act, view } = await serve(oneTask);
  const refusal = (status, text) => ({ status, ok: false, message: expect.stringContaining(text) });

  expect(await act('run', { task: 'invoice' })).toEqual(refusal(404, 'Did you mean "invoices"?'));
  expect(await act('constructor')).toEqual(refusal(400, '"action" must be one of: pause-line,'));
  expect(await view('tasks', { filter: 'x' })).toEqual(refusal(400, '"filter" must be one of'));
  expect(await view('tasks', { search: 'x'.repeat(201) })).toEqual(refusal(400, 'up to 200'));
});

it('never claims success while the store is down', async () => {
  const cluster = createCluster();
  const store = unreliableStore(cluster.clock).link();
  const { act } = await serve(oneTask, { cluster, store });
  store.faults.isDown = true;

  expect((await act('run', { task, key: 'one' })).message).toMatch('This request changed nothing.');
  for (const action of ['run', 'pause', 'resume', 'release', 'pause-all', 'resume-all']) {
    const { ok, message } = await act(action, { task, run: 'any' });
    expect({ action, ok }).toEqual({ action, ok: false });
    expect(message).toMatch('store is unavailable');
  }
});
