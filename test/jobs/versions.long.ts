// Holds the lines to every minor version of BullMQ that we support. It installs them from npm.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { describe } from 'vitest';
import { lineModel } from './behaviour/line-model.js';
import { lineBehaviour } from './behaviour/lines.js';
import { usePostgres, useRedisWith } from './support/backends.js';

const folder = fileURLToPath(new URL('../../.tmp/bullmq-versions/', import.meta.url));
const npm = (...args) => execFileSync('npm', args, { cwd: folder, encoding: 'utf8' });

mkdirSync(folder, { recursive: true });
writeFileSync(`${folder}package.json`, '{}');
const published = JSON.parse(npm('view', 'bullmq@>=5.65.0 <7', 'version', '--json'));
published.sort((first, second) => first.localeCompare(second, 'en', { numeric: true }));
const versions = [...new Map(published.map((it) => [it.replace(/\.\d+$/, ''), it])).values()];
const aliases = versions.map((version) => `bullmq-${version}@npm:bullmq@${version}`);
npm('install', '--ignore-scripts', '--no-audit', '--legacy-peer-deps', ...aliases);

describe.each(versions)('BullMQ %s', (version) => {
  const bullmq = createRequire(folder)(`bullmq-${version}`);
  const backends = {
    Redis: useRedisWith,
    ...(bullmq.createPostgresBackend && { Postgres: usePostgres }),
  };

  describe.each(Object.entries(backends))('on %s', (_, use) => {
    const backend = use(bullmq);
    lineModel(backend, 20);
    lineBehaviour(backend);
  });
});
