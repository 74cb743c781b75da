import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startOnTerminal } from '../package/terminal.js';
import { startRedis } from '../support/redis-server.js';
import { BIN, createProject, STORED_APP as APP } from './project.js';

const YEARLY = { handler: 'digest', cron: '0 9 29 2 *' };

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

function projectWith(namespace, lines) {
  const project = createProject({ storeUrl: redis.url, namespace });
  const texts = lines.map((line) => (typeof line === 'string' ? line : JSON.stringify(line)));
  writeFileSync(join(project.directory, 'in.jsonl'), texts.join('\r\n'));
  const cli = (...args) => project.start(BIN, [...args, '--module', APP]);
  return { ...project, cli, schedules: (...args) => cli('schedules', ...args) };
}

it('names each bad line of an import, stores the rest, and moves them all to another store', async () => {
  const many = Array.from({ length: 2500 }, (_, id) => ({ ...YEARLY, id }));
  const { directory, start, schedules } = projectWith('from', [
    '\ufeff',
    `\ufeff${JSON.stringify({ ...YEARLY, id: 'a', data: 1 })}`,
    { ...YEARLY, id: 'a', data: 'żółć', paused: true },
    '{"handler":',
    { ...YEARLY, id: 'b', timezone: 'Mars/Olympus' },
    `"${'x'.repeat(500_000)}"`,
    'null',
    { ...YEARLY, id: { toString: 1 } },
    ...many,
  ]);

  const imported = await schedules('import', 'in.jsonl');
  expect(imported.stderr.match(/Line \d+/g)).toEqual([
    'Line 4',
    'Line 5',
    'Line 6',
    'Line 7',
    'Line 8',
  ]);
  expect(imported.stdout).toMatch(/\d+ schedules imported\n.*Imported 2502 schedules\. 5 lines/s);
  expect(imported.code).toBe(1);

  const elsewhere = (...args) =>
    start(BIN, ['schedules', ...args, '--module', APP], { namespace: 'to' });
  expect((await schedules('export', 'one.jsonl')).stdout).toContain('Exported 2501 schedules');
  expect(await elsewhere('import', 'one.jsonl')).toMatchObject({ code: 0 });
  expect(await elsewhere('export', 'two.jsonl', '--handler', 'digest')).toMatchObject({ code: 0 });
  const [one, two] = ['one', 'two'].map((name) =>
    readFileSync(join(directory, `${name}.jsonl`), 'utf8'),
  );
  expect(two).toBe(one);
  expect(JSON.parse(one.trim().split('\n').at(-1))).toMatchObject({ data: 'żółć', paused: true });
  expect((await schedules('export', 'one.jsonl')).stderr).toContain('one.jsonl exists');
}, 240_000);

it('runs timers from the crontab in an app with no task, then lists, shows and deletes them', async () => {
  const due = { handler: 'digest', at: '1 hour ago' };
  const { directory, cli, schedules, journal } = projectWith('crontab', [
    { ...due, id: 'broken' },
    { ...due, id: 'fine' },
    { ...YEARLY, id: '\u001b[2J' },
  ]);
  await schedules('import', 'in.jsonl');

  const run = await cli('run');

  expect(journal().sort()).toEqual(['digest broken', 'digest fine']);
  expect(run).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('"digest/fine" succeeded'),
  });
  const [all, page, failing, shown, mistyped] = await Promise.all([
    schedules('list', '--json'),
    schedules('list', 'digest', '--limit', '2'),
    schedules('list', 'digest', '--only', 'failing', '--json'),
    schedules('show', 'digest', 'broken'),
    schedules('export', 'out.jsonl', '--handler', 'digests'),
  ]);
  expect(JSON.parse(all.stdout)).toEqual([{ handler: 'digest', count: 3, failing: 1, late: 0 }]);
  expect(page.stdout).toMatch(/\\x1b\[2J.*broken.*failing since.*failed.*--after 'broken'/s);
  expect(JSON.parse(failing.stdout).rows).toMatchObject([{ id: 'broken' }]);
  expect(JSON.parse(shown.stdout)).toMatchObject({ runs: 1, history: [{ error: 'no mailbox' }] });
  expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('mean "digest"') });
  expect(existsSync(join(directory, 'out.jsonl'))).toBe(false);
  expect(await schedules('delete', 'digest', 'fine')).toMatchObject({ code: 0 });
  expect(await schedules('delete', 'digest', 'fine')).toMatchObject({ code: 1 });
}, 240_000);

it('deletes a tenant only when told to, by a flag or by a person at a terminal', async () => {
  const { schedules } = projectWith('offboarding', [
    { ...YEARLY, id: 'acme/1' },
    { ...YEARLY, id: 'acme/2', handler: 'report' },
    { ...YEARLY, id: 'apex' },
    { ...YEARLY, id: 'apex-2' },
  ]);
  await schedules('import', 'in.jsonl');

  expect(await schedules('delete-many', '--prefix', 'acme/')).toMatchObject({
    code: 1,
    stdout: `digest: 'acme/1'\nreport: 'acme/2'\n`,
    stderr: expect.stringContaining('add --yes'),
  });
  expect(await schedules('delete-many', '--prefix', 'acme/', '--yes')).toMatchObject({
    code: 0,
    stdout: 'Deleted 2 schedules.\n',
  });

  const fixture = `FIXTURE=${JSON.stringify({ storeUrl: redis.url, namespace: 'offboarding' })}`;
  const cli = ['env', fixture, process.execPath, '--import', 'tsx', BIN, '--module', APP];
  const terminal = startOnTerminal([...cli, 'schedules', 'delete-many', '--id', 'apex']);
  await terminal.answer('[y/N]', 'y\n');
  expect((await terminal.ended).output).toMatch(/digest: 'apex'\s.*Deleted 1 schedule\./s);
}, 240_000);
