import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../harness/paths.js';
import { programPath } from '../harness/processes.js';
import { type Case, type Metric, OURS, type Scenario } from '../harness/scenario.js';

const CLI = join(ROOT, 'dist/esm/cli/bin.js');

const METRICS: Metric[] = [
  { key: 'ms', label: 'Start to exit ms', better: 'lower', targets: [{ ratio: 1 / 1.15 }] },
];

export const crontab: Scenario = {
  name: 'crontab',
  title: 'The crontab command with nothing due',
  method:
    'The executable runs an app of @Scheduled methods on its default store, the file store. The ' +
    'bare app has the same methods and never loads the package.',
  tables: ['ratios'],

  cases({ defer }) {
    // The file store lives in the home directory.
    const home = mkdtempSync(join(tmpdir(), 'scheduling-bench-'));
    defer(() => rmSync(home, { recursive: true }));
    return [10, 1000].map((count) => crontabCase(count, home));
  },
};

function crontabCase(count: number, home: string): Case {
  const env = { ...process.env, HOME: home, TASKS: String(count) };

  const prepare = (args: string[], expected: string) => async () => {
    async function measure() {
      const startedAt = performance.now();
      const options = { cwd: ROOT, env, timeout: 60_000 };
      const { stdout } = await promisify(execFile)(process.execPath, args, options);
      const faults = stdout.includes(expected) ? [] : [`did not print "${expected}"`];
      return { values: { ms: performance.now() - startedAt }, faults };
    }
    await measure();
    return measure;
  };

  const run = [CLI, 'run', '--module', programPath('crontab-app')];
  return {
    name: `${count.toLocaleString('en')} tasks`,
    rounds: 9,
    metrics: METRICS,
    contestants: [
      { name: OURS, isOurs: true, prepare: prepare(run, 'No tasks are due.') },
      { name: 'the bare app', prepare: prepare([programPath('bare-app')], 'Booted.') },
    ],
  };
}
