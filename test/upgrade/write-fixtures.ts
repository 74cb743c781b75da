// Has each earlier release write the files in fixtures/. They are committed, so this is needed only
// to add a case or a release. It needs a full clone, Redis, Postgres and npm's registry.
//
//   npx tsx test/upgrade/write-fixtures.ts [tasks] [jobs]
import 'reflect-metadata';
import { execSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { build } from 'esbuild';
import { DATABASES } from './databases.js';
import { bootJobs, QUEUE } from './jobs-app.js';
import { liveAnHour, open, type Release } from './tasks-app.js';

const COMMITS = { '0.1': '468ed0a', '0.2': '700f509' };
const ROOT = join(import.meta.dirname, '../..');
const ENTRY = `
  export * from './lib/index.js';
  export { postgresStore as postgres } from './lib/stores/postgres/index.js';
  export { redisStore as redis } from './lib/stores/redis/index.js';
`;

/** The release gets its own dependencies, and this checkout's Nest, BullMQ and drivers. */
async function load(commit: string) {
  const cwd = join(ROOT, '.tmp', `release-${commit}`);
  mkdirSync(cwd, { recursive: true });
  execSync(`git -C ../.. archive ${commit} lib package.json tsconfig.json | tar -x`, { cwd });
  const manifest = join(cwd, 'package.json');
  const { dependencies } = JSON.parse(readFileSync(manifest, 'utf8'));
  writeFileSync(manifest, JSON.stringify({ type: 'module', dependencies }));
  execSync('npm install --ignore-scripts --no-audit', { cwd });
  const outfile = join(cwd, 'library.js');
  const stdin = { contents: ENTRY, resolveDir: cwd };
  await build({
    stdin,
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
  return import(outfile);
}

function save(release: Release, name: string, text: string) {
  const folder = join(import.meta.dirname, 'fixtures', release);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), text);
}

/** JSON with a line for each item that lies `depth` levels down. */
function lines(value, depth: number): string {
  if (depth === 0 || typeof value !== 'object') return JSON.stringify(value);
  if (Array.isArray(value)) {
    return `[\n${value.map((item) => lines(item, depth - 1)).join(',\n')}\n]`;
  }
  const fields = Object.keys(value).map(
    (key) => `${JSON.stringify(key)}: ${lines(value[key], depth - 1)}`,
  );
  return `{\n${fields.join(',\n')}\n}`;
}

async function writeTasks(library, release: Release) {
  const data = await liveAnHour(library, release);
  save(release, 'tasks.json', `${lines(data, 2)}\n`);
  save(release, 'tasks-opened.json', `${lines(await open(library, release, data), 2)}\n`);
}

/** Leaves jobs in every state, as a worker does that is killed during its shutdown. */
async function writeJobs(library, release: Release, name: keyof typeof DATABASES) {
  const { start, empty, dump, extension } = DATABASES[name];
  const server = await start();
  const backend = await empty(server);
  const shutdown = new AbortController();
  const handle = ({ name, data }) =>
    new Promise((end, fail) => {
      if (name === 'rated') end(undefined);
      else if (data.id === 'retried') fail(new Error('card declined'));
      else if (data.id !== 'killed') shutdown.signal.addEventListener('abort', end);
    });
  const side = library[name](backend.url);
  const { queue, worker } = await bootJobs({
    library,
    release,
    backend,
    side,
    handle,
    startsPerHour: 2,
  });
  const plainQueue = new backend.Queue(QUEUE, { connection: backend.connection });
  const steps = (from: number, to: number) =>
    Array.from({ length: to - from + 1 }, (_, n) => from + n);
  const add = async (
    name: string,
    id: string,
    from: number,
    to: number,
    opts = {},
    via = queue,
  ) => {
    for (const step of steps(from, to)) {
      await via.add(name, { id, step }, opts).then(() => delay(2));
    }
  };

  void worker.run();
  await add('exclusive', 'killed', 1, 4);
  if (release !== '0.1') {
    await add('ordered', 'killed', 1, 4);
    await add('ordered', 'stopped', 1, 4);
    await add('ordered', 'retried', 1, 3, { attempts: 2, backoff: 8000 });
    await add('ordered', 'delayed', 1, 1, { delay: 8000 });
    await add('ordered', 'delayed', 2, 3);
    await add('ordered', 'plain-producer', 1, 4, {}, plainQueue);
    await queue.addBulk(
      steps(1, 40).map((step) => ({ name: 'ordered', data: { id: 'bulk', step } })),
    );
    await add('ordered', 'bulk', 41, 42);
    await add('limited', 'killed', 1, 6);
    await add('rated', 'tenant', 1, 6);
  }
  await delay(2000);
  await worker.pause(true);
  // A worker that waits for a job takes one more after its pause.
  await add('other', 'last', 1, 1);
  await delay(500);
  shutdown.abort();
  await delay(1000);

  if (release !== '0.1') {
    await add('ordered', 'killed', 5, 6);
    await add('ordered', 'stopped', 5, 6);
    await add('ordered', 'unseen', 1, 3);
  }
  for (const job of [
    'unique',
    'unique-via',
    'unique-until-processing',
    'debounced',
    'debounced-via',
  ]) {
    await add(job, 'Größe/7', 1, 3);
  }
  save(release, `jobs.${name}.${extension}`, await dump(backend.url));

  const unfinished: object[] = [];
  for (const state of ['active', 'waiting', 'delayed']) {
    for (const { name, data } of await queue.getJobs(state)) {
      unfinished.push({ name, ...data, state });
    }
  }
  save(release, `jobs.${name}.unfinished.json`, `${lines(unfinished, 1)}\n`);
  return server;
}

// Errors are stored with their stacks, which would name this checkout's files.
Error.stackTraceLimit = 0;
const parts = process.argv.length > 2 ? process.argv.slice(2) : ['tasks', 'jobs'];
const servers = [];
for (const [release, commit] of Object.entries(COMMITS) as [Release, string][]) {
  const library = await load(commit);
  if (parts.includes('tasks')) await writeTasks(library, release);
  if (!parts.includes('jobs')) continue;
  for (const name of ['redis', 'postgres'] as const) {
    servers.push(await writeJobs(library, release, name));
  }
}
// The apps are never closed, since their jobs hang, and they complain as their servers go.
console.error = () => {};
process.on('uncaughtException', () => {});
await Promise.all(servers.map((server) => server.stop()));
process.exit(0);
