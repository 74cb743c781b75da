// Measures what the thread that keeps locks adds to the resident memory of a process:
//   npm run build && npx tsx test/stall/memory.js
import { execFileSync } from 'node:child_process';
import { startMysql } from '../support/mysql-server.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';

const RUNS = 3;
const APP = `
  import 'reflect-metadata';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { NestFactory } from '@nestjs/core';
  import { LockService, SchedulingModule } from 'nestjs-scheduling';

  const [kind, url, maxStall] = process.argv.slice(1);
  const store = (await import('nestjs-scheduling/' + kind))[kind + 'Store'](url);
  const module = SchedulingModule.forRoot({ store, maxStall, namespace: String(process.pid) });
  const app = await NestFactory.createApplicationContext(module, { logger: false });
  async function measure() {
    await sleep(1500);
    gc();
    await sleep(500);
    return process.memoryUsage.rss() / 2 ** 20;
  }
  const noLock = await measure();
  await app.get(LockService).acquire('stock');
  const withLock = await measure();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 8000);
  console.log(JSON.stringify({ noLock, withLock, afterStall: await measure() }));
  await app.close();`;

/** The median of each figure, in MB. */
function measure(...args) {
  const command = ['--expose-gc', '--input-type=module', '--eval', APP, ...args];
  const runs = Array.from({ length: RUNS }, () => JSON.parse(execFileSync('node', command)));
  const median = (name) => runs.map((run) => run[name]).sort((a, b) => a - b)[RUNS >> 1];
  return Object.fromEntries(Object.keys(runs[0]).map((name) => [name, Math.round(median(name))]));
}

const starters = { redis: startRedis, postgres: startPostgres, mysql: startMysql };
for (const [kind, start] of Object.entries(starters)) {
  const server = await start();
  try {
    for (const maxStall of ['0s', '10m']) {
      console.log(kind, `maxStall ${maxStall}`, measure(kind, server.url, maxStall));
    }
  } finally {
    await server.stop();
  }
}
