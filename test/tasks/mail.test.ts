import { hostname } from 'node:os';
import { describe, expect, it, vi } from 'vitest';
import { createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { bootError, bootTask, fail, nothing, runTask, startSmtp } from './helpers.js';

const OPS = 'ops@example.com';
const talk = ({ write }) => write('42 rows');
const mailing = (to) => (schedule) => schedule.call('task', talk).emailOutputTo(to);

describe('mail', () => {
  it('tells of a failed program: its error and output, but not its arguments', async () => {
    const { mailer, mails } = await startSmtp();

    await runTask(
      (schedule) =>
        schedule
          .exec('sh', ['-c', 'echo disk full >&2; exit 2', 'hunter2'])
          .description('Nightly backup\r\nBcc: other@example.com')
          .emailOutputOnFailure([` ${OPS} `, 'On Call <call@example.com>']),
      { mailer },
    );

    expect(mails).toMatchObject([{ to: [OPS, 'call@example.com'] }]);
    const [{ raw }] = mails;
    expect(raw).toContain('Subject: Task failed: task');
    expect(raw.split('\r\n\r\n')[1]).toContain('Nightly backup');
    expect(raw).toContain('Error: The program "sh" exited with code 2.');
    expect(raw).toContain('disk full');
    expect(raw).not.toContain('hunter2');
  });

  it.each([
    ['a success with output', talk, ['default', 'always', 'written']],
    ['a silent success', nothing, ['always']],
    ['a silent failure', fail, ['always', 'failure']],
  ])('goes to the right people after %s', async (_, handler, expected) => {
    const { mailer, mails } = await startSmtp();

    await runTask(
      (schedule) =>
        schedule
          .call('task', handler)
          .emailOutputTo('default@example.com')
          .emailOutputTo('always@example.com', false)
          .emailWrittenOutputTo('written@example.com')
          .emailOutputOnFailure('failure@example.com'),
      { mailer },
    );

    expect(mails.flatMap(({ to }) => to)).toEqual(expected.map((name) => `${name}@example.com`));
  });

  it('carries only the end of a large output, and says so', async () => {
    const { mailer, mails } = await startSmtp();
    const flood = ({ write }) => write(`first\n${'line\n'.repeat(1_000_000)}last`);

    await runTask((schedule) => schedule.call('task', flood).emailOutputTo(OPS), { mailer });

    const [{ raw }] = mails;
    expect(raw.length).toBeLessThan(100_000);
    expect(raw).toContain('Only the last 64 kB');
    expect(raw).toMatch(/line\r\nlast\s*$/);
  });

  it.each([
    ['mailFrom', { from: 'own@example.com' }, 'cron@example.com', 'cron@example.com'],
    ["the transport's sender", { from: 'own@example.com' }, undefined, 'own@example.com'],
    ['the host', {}, undefined, `scheduler@${hostname().toLowerCase()}`],
  ])('comes from %s', async (_, defaults, mailFrom, from) => {
    const { mailer, mails } = await startSmtp(defaults);

    await runTask(mailing(OPS), { mailer, mailFrom });

    expect(mails).toMatchObject([{ from }]);
  });

  it.each([
    ['every recipient', 'unknown@example.com'],
    ['one recipient', `${OPS}, unknown@example.com`],
  ])('that is refused for %s is reported, and changes nothing', async (_, to) => {
    const { mailer } = await startSmtp();

    const { status, app } = await runTask(mailing(to), { mailer });

    expect(status).toBe('succeeded');
    expect(app.errors).toMatchObject([{ source: 'hook', error: { code: 'NOTIFICATION_FAILED' } }]);
  });

  it('is given up after thirty seconds', async () => {
    const cluster = createCluster();
    const mailer = { sendMail: vi.fn(() => new Promise(nothing)) };
    const { run, errors } = await bootTask(mailing(OPS), { cluster, mailer });
    const result = run();
    await eventually(() => expect(mailer.sendMail).toHaveBeenCalled());

    await cluster.clock.advance('30s');

    expect((await result).status).toBe('succeeded');
    expect(errors[0].error.message).toMatch(/did not finish within 30s/);
  });

  const mailer = { sendMail: nothing };
  it.each([
    [OPS, {}, /^Task "task": emailOutputTo\(\) needs the "mailer" option/],
    ['ops', { mailer }, /must be like 'ops@example.com'/],
    [`${OPS}\r\nBcc: other@example.com`, { mailer }, /on one line/],
    [[], { mailer }, /at least one address/],
    [OPS, { mailer, mailFrom: 'cron' }, /"mailFrom" must be like/],
    [OPS, { mailer: 'smtp://ops:hunter2@localhost' }, /^(?!.*hunter2).*must have a sendMail/],
  ])('to %j with the options %j fails the boot', async (to, options, says) => {
    expect((await bootError(mailing(to), options)).message).toMatch(says);
  });
});
