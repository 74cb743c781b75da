import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, release, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './paths.js';
import type { CaseResult } from './verdicts.js';

const FORMAT_VERSION = 1;
const PACKAGES = [
  '@nestjs/core',
  '@nestjs/schedule',
  '@verrou/core',
  'bullmq',
  'cron',
  'cron-parser',
  'croner',
  'ioredis',
  'node-cron',
  'pg',
  'redis-semaphore',
];

export interface ScenarioResult {
  readonly title: string;
  readonly method: string;
  readonly environment: ReturnType<typeof describeEnvironment>;
  readonly cases: CaseResult[];
}

export function describeEnvironment(redisVersion: string) {
  const versionIn = (folder: string) => readJson(join(ROOT, folder, 'package.json')).version;
  const memory = `${Math.round(totalmem() / 2 ** 30)} GB`;
  return {
    date: new Date().toISOString(),
    loadAverage: loadavg()[0]!,
    hardware: `${cpus()[0]?.model}, ${availableParallelism()} cores, ${memory}, ${type()} ${release()}`,
    versions: [
      `nestjs-scheduling ${versionIn('.')}`,
      `Node ${process.versions.node}`,
      `Redis ${redisVersion}`,
      ...PACKAGES.map((name) => `${name} ${versionIn(`node_modules/${name}`)}`),
    ],
  };
}

/** The saved results by scenario name. */
export function loadResults(file: string): Record<string, ScenarioResult> {
  const saved = existsSync(file) ? readJson(file) : undefined;
  return saved?.version === FORMAT_VERSION ? saved.scenarios : {};
}

/** Replaces one scenario's result and keeps the others. */
export function saveResult(file: string, name: string, result: ScenarioResult): void {
  const scenarios = { ...loadResults(file), [name]: result };
  writeFileSync(file, JSON.stringify({ version: FORMAT_VERSION, scenarios }, undefined, 2));
}

function readJson(file: string) {
  return JSON.parse(readFileSync(file, 'utf8'));
}
