import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { compile } from '../support/compile.js';

const sources = [
  '../../lib/cli/bin.ts',
  'fixtures/app.module.ts',
  'fixtures/own-bootstrap.ts',
  'stored-app.ts',
];
export const [BIN, APP, OWN_BOOTSTRAP, STORED_APP] = await compile(
  ...sources.map((path) => new URL(path, import.meta.url)),
);

/** An app's directory and its user's home. `settings` are read by fixtures/app.module.ts. */
export function createProject(settings = {}, env = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'scheduling-cli-'));
  const journal = join(directory, 'journal');
  mkdirSync(join(directory, 'home'));
  writeFileSync(join(directory, 'package.json'), '{ "name": "@acme/shop" }');
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));

  function start(script: string, args: string[], ownSettings = {}) {
    const child = execFile(process.execPath, [script, ...args], {
      cwd: directory,
      env: {
        ...process.env,
        NO_COLOR: '1',
        HOME: join(directory, 'home'),
        FIXTURE: JSON.stringify({ journal, ...settings, ...ownSettings }),
        ...env,
      },
      maxBuffer: Infinity,
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    child.stdout!.on('data', (text) => (output.stdout += text));
    child.stderr!.on('data', (text) => (output.stderr += text));
    const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
    return Object.assign(ended, { child, output });
  }

  return {
    directory,
    start,
    cli: (...args: string[]) => start(BIN, [...args, '--module', APP]),
    /** What the app's tasks, timers and workers have written. */
    journal: () => (existsSync(journal) ? readFileSync(journal, 'utf8').trim().split('\n') : []),
  };
}
