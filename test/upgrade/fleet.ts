import { relative, resolve } from 'node:path';
import type { Plugin } from 'esbuild';
import { onTestFinished, vi } from 'vitest';
import { readJson, root } from '../../scripts/shared/run.js';
import { type Run, runsIn } from '../faults/checker/runs.js';
import { machineTime, readHistory, recorderIn } from '../faults/history.js';
import { bundle, Child, prepareDirectory } from '../faults/processes.js';
import { type ServerName, SERVERS } from '../faults/servers.js';
import type { Workload } from '../faults/workload.js';
import { releasedLibrary } from '../support/released.js';

export type Version = 'released-app' | 'app';

/** Leaves the library out of a bundle, and has the program import 0.1's entry points instead. */
async function releasedImports(): Promise<Plugin> {
  const entries = await releasedLibrary();
  const { exports } = readJson(resolve(root, 'package.json'));
  const entryOf = (path: string) => {
    const built = `./dist/esm/${relative(resolve(root, 'lib'), path)}`;
    return entries[Object.keys(entries).find((name) => exports[name].import === built)!];
  };
  return {
    name: 'released-imports',
    setup: ({ onResolve }) =>
      onResolve({ filter: /\/lib\// }, ({ path, resolveDir, kind }) =>
        kind === 'entry-point'
          ? undefined
          : { path: entryOf(resolve(resolveDir, path)), external: true },
      ),
  };
}

/** A real server, on which the fault suite's app can be started with either version of the library. */
export async function startFleet(serverName: ServerName, workload: Workload) {
  const directory = await prepareDirectory();
  await bundle(directory, { 'released-app': 'app' }, [await releasedImports()]);
  const record = recorderIn(directory);
  const { store, start } = SERVERS[serverName];
  const server = await start();
  // Nothing here dies, so the limits are long enough that a busy machine cannot reach them.
  const options = { lease: '8s', shutdownTimeout: '9s' };
  const settings = { directory, store, url: server.url, workload, options };
  const children: Child[] = [];
  onTestFinished(async () => {
    await Promise.all(children.map((child) => child.stop('SIGKILL')));
    await server.stop();
  });

  function runThat(matches: (run: Run) => boolean) {
    const find = () => runsIn(readHistory(directory)).find(matches);
    return vi.waitUntil(find, { timeout: 60_000, interval: 200 });
  }

  return {
    directory,
    record,
    async start(version: Version) {
      const child = new Child(version, settings, record);
      children.push(child);
      await child.booted;
      return child;
    },
    /** Resolves to the first run from now on that `matches`. */
    nextRun(matches: (run: Run) => boolean) {
      const since = machineTime();
      return runThat((run) => run.at > since && matches(run));
    },
    /** Resolves to the run under `key` that has been told not to end. */
    prolongedRun: (key: string) =>
      runThat((run) => run.key === key && !run.end && run.heldUntil! > run.at),
  };
}
