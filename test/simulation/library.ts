import * as crypto from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { compileFunction } from 'node:vm';
import { build, type Plugin } from 'esbuild';

const LIB = join(import.meta.dirname, '../../lib');
const ENTRY = `
  export { Candidate } from './coordination/candidate.js';
  export { LockService } from './coordination/lock-service.js';
  export { Runtime } from './coordination/runtime.js';
  export { StallWatch } from './coordination/stall/stall-watch.js';
  export { ScheduleRegistry } from './tasks/registry/schedule-registry.js';
  export { Scheduler } from './tasks/scheduler.js';
  export { handlerDraft } from './tasks/stored/handler.js';
  export { StoredSchedules } from './tasks/stored/stored-schedules.js';
`;

type Parts = typeof import('../../lib/coordination/candidate.js') &
  typeof import('../../lib/coordination/lock-service.js') &
  typeof import('../../lib/coordination/runtime.js') &
  typeof import('../../lib/coordination/stall/stall-watch.js') &
  typeof import('../../lib/tasks/registry/schedule-registry.js') &
  typeof import('../../lib/tasks/scheduler.js') &
  typeof import('../../lib/tasks/stored/handler.js') &
  typeof import('../../lib/tasks/stored/stored-schedules.js');

/** The library below its Nest layer. */
export type Library = Parts & {
  /** What the next `Runtime` gets in place of a random id. */
  setNextId(id: string): void;
};

/** An edit to one file under lib/. */
export interface Edit {
  file: string;
  from: string;
  to: string;
}

/**
 * Compiles the library's source, with `edit` if there is one. Chance and real time reach it through
 * two of Node's modules, so it gets stand-ins for those.
 */
export async function loadLibrary(edit?: Edit): Promise<Library> {
  const evaluate = await compile<Parts>(ENTRY, edit);
  let nextId = '';
  const parts = evaluate({
    'node:crypto': { ...crypto, randomBytes: () => ({ toString: () => nextId }) },
    'node:timers': {
      setTimeout: () => ({ unref() {} }),
      clearTimeout() {},
      setImmediate: queueMicrotask,
    },
  });
  return { ...parts, setNextId: (id) => (nextId = id) };
}

/** Each call of the result makes a copy of what `entry` exports, on its own modules and `Date`. */
async function compile<Exports>(entry: string, edit?: Edit) {
  const { outputFiles } = await build({
    stdin: { contents: entry, resolveDir: LIB },
    bundle: true,
    format: 'cjs',
    platform: 'node',
    define: { 'import.meta.url': JSON.stringify(import.meta.url) },
    write: false,
    logLevel: 'silent',
    plugins: edit ? [applying(edit)] : [],
  });
  const require = createRequire(import.meta.url);
  const parameters = ['module', 'require', 'Date'];
  const evaluate = compileFunction(outputFiles[0].text, parameters, { filename: 'lib' });
  return (standIns: Record<string, object>, date: unknown = Date): Exports => {
    const module = { exports: {} as Exports };
    evaluate(module, (name: string) => standIns[name] ?? require(name), date);
    return module.exports;
  };
}

function applying({ file, from, to }: Edit): Plugin {
  return {
    name: 'edit',
    async setup({ onLoad }) {
      const path = join(LIB, file);
      const pieces = (await readFile(path, 'utf8')).split(from);
      if (pieces.length !== 2) {
        throw new Error(`lib/${file} has \`${from}\` ${pieces.length - 1} times, and not once.`);
      }
      onLoad({ filter: /\.ts$/ }, (loaded) =>
        loaded.path === path ? { contents: pieces.join(to), loader: 'ts' } : undefined,
      );
    },
  };
}
