import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { createTransport } from 'nodemailer';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';
import { boot } from '../support/app.js';
import { eventually } from '../support/eventually.js';

export const nothing = () => {};

export function fail() {
  throw new Error('boom');
}

export function fixture(name) {
  return fileURLToPath(new URL(`./fixtures/${name}`, import.meta.url));
}

/** The path of a file in a folder that is removed when the test ends. */
export function scratchFile(name = 'out.log') {
  const directory = mkdtempSync(join(tmpdir(), 'scheduling-tasks-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return join(directory, name);
}

export function read(path) {
  return readFileSync(path, 'utf8');
}

/** Boots an app whose one task is what `define` returns. It runs only when `run` is called. */
export async function bootTask(define, options = {}) {
  const tasks = (schedule) => define(schedule).name('task').yearly();
  const app = await boot(tasks, { enabled: false, ...options });
  return { ...app, run: () => app.registry.run('task') };
}

/** Runs one task once, and adds what it wrote to the result. */
export async function runTask(define, options = {}) {
  let output;
  const app = await bootTask(
    (schedule) => define(schedule).after((_, outcome) => (output = outcome.output)),
    options,
  );
  return { ...(await app.run()), output, app };
}

/** What the boot fails with. */
export function bootError(define, options = {}) {
  return bootTask(define, options).then(
    () => Promise.reject(new Error('The app booted.')),
    (error) => error,
  );
}

/** All that an app says about its tasks, causes and hidden properties of errors included. */
export async function everythingSaidBy({ logs, errors, registry }) {
  const said = [logs, errors, await registry.list(), await registry.history('task')];
  return inspect(said, { depth: null, showHidden: true });
}

/** A zombie does not count: it runs no code, and some systems never reap it. */
export function isAlive(pid) {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)]);
  if (error) throw error;
  return /^\s*[^Z\s]/.test(String(stdout));
}

/** A shell that ignores SIGTERM, as its child does, and notes the ids of everyone involved. */
export function stubbornFamily() {
  const file = scratchFile('pids');
  const script = `trap '' TERM; sleep 120 & echo "$PPID $$ $!" > "$0"; wait`;
  const started = () =>
    eventually(() => {
      const [supervisor, ...family] = /^(\d+) (\d+) (\d+)\n/.exec(read(file)).slice(1).map(Number);
      return { supervisor, family };
    });
  return { args: ['-c', script, file], started };
}

/**
 * An HTTP server that answers `/status/N` with N, `/hang` never, and anything else with 200. Its
 * first requests are left to the functions in `script`, one each.
 */
export async function startHttp(...script) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    if (script.length > 0) return script.shift()(response);
    response.statusCode = Number(/^\/status\/(\d+)/.exec(request.url)?.[1] ?? 200);
    if (!request.url.startsWith('/hang')) response.end('ok');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  const host = `127.0.0.1:${server.address().port}`;
  const paths = () => requests.map(({ url }) => url);
  return { server, host, url: `http://${host}`, requests, paths, stop };
}

/** An SMTP server that refuses `unknown@example.com`, and a nodemailer transport to it. */
export async function startSmtp(defaults = {}) {
  const mails = [];
  const server = new SMTPServer({
    disabledCommands: ['AUTH', 'STARTTLS'],
    disableReverseLookup: true,
    onRcptTo: ({ address }, _session, done) =>
      done(address === 'unknown@example.com' ? new Error('No such user') : undefined),
    async onData(stream, { envelope }, done) {
      const raw = Buffer.concat(await stream.toArray()).toString();
      const to = envelope.rcptTo.map(({ address }) => address);
      mails.push({ from: envelope.mailFrom.address, to, raw: raw.replaceAll('=\r\n', '') });
      done();
    },
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => new Promise((closed) => server.close(closed)));
  const { port } = server.server.address();
  return { mails, mailer: createTransport({ host: '127.0.0.1', port }, defaults) };
}
