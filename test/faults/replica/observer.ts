// Copies `registry.history()` into the record before its rows age out. It runs no task, and
// edits the stored schedules as an API server would.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  type HistoryRow,
  ScheduleRegistry,
  SchedulingModule,
  StoredSchedules,
} from '../../../lib/index.js';
import { obey, record, repeat, settings } from './process.js';
import { startEditing } from './stored.js';
import { options, Tasks } from './tasks.js';

@Module({ imports: [SchedulingModule.forRoot({ ...options, enabled: false })], providers: [Tasks] })
class ObserverModule {}

const app = await NestFactory.createApplicationContext(ObserverModule, { logger: false });
const registry = app.get(ScheduleRegistry);
const seen = new Set<string>();

function note(key: string, row: HistoryRow) {
  const { status, reason, givenUp, scheduledAt, firstScheduledAt, count } = row;
  if (status === 'succeeded' || status === 'running') return;
  const [from, to] = [Date.parse(firstScheduledAt ?? scheduledAt), Date.parse(scheduledAt)];
  const report = {
    key,
    what: givenUp ? 'given-up' : (reason ?? status),
    from,
    to,
    count: count ?? 1,
  };
  const identity = JSON.stringify(report);
  if (!seen.has(identity)) record({ type: 'report', source: 'history', ...report });
  seen.add(identity);
}

function collect() {
  return Promise.all(
    settings.workload.tasks.map(async ({ name }) => {
      for (const row of await registry.history(name)) note(name, row);
    }),
  );
}

void repeat(2000, collect);
obey('collect', collect);
obey('start-editing', () => obey('stop-editing', startEditing(app.get(StoredSchedules))));
process.send!('ready');
