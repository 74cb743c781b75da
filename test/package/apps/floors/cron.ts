import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Injectable } from '@nestjs/common';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { ScheduleRegistry, SchedulingModule } from 'nestjs-scheduling';
import { TestCluster } from 'nestjs-scheduling/testing';
import { boot, nextSuccess } from './support.js';

@Injectable()
class Reports {
  @Cron('0 2 * * *', { name: 'nightly', timeZone: 'Europe/Berlin' })
  build() {}
}

@Injectable()
class Pulse {
  @Cron('* * * * * *')
  beat() {}
}

const guarded = () => [ScheduleModule.forRoot(), SchedulingModule.forRoot({ guardCron: true })];

test('a guarded @Cron runs once a night on two replicas, while its CronJob is on', async (t) => {
  const cluster = new TestCluster({ now: '2027-03-01T12:00:00Z' });
  t.after(() => cluster.close());
  const start = () =>
    cluster.boot(Test.createTestingModule({ imports: guarded(), providers: [Reports] }));
  const replicas = [await start(), await start()];
  const jobs = replicas.map((app) => app.get(SchedulerRegistry).getCronJob('nightly'));

  await cluster.advance('2d');
  for (const job of jobs) await job.stop();
  await cluster.advance('1d');
  jobs[0].start();
  await cluster.advance('1d');

  assert.deepEqual(
    cluster.runs('nightly').map(({ scheduledAt }) => new Date(scheduledAt).toISOString()),
    ['2027-03-02T01:00:00.000Z', '2027-03-03T01:00:00.000Z', '2027-03-05T01:00:00.000Z'],
  );
});

test('a guarded @Cron with no name runs as a task on the real clock', async (t) => {
  const app = await boot(t, { imports: guarded(), providers: [Pulse] });

  assert.equal(await nextSuccess(app), 'Pulse.beat');
  assert.equal((await app.get(ScheduleRegistry).get('Pulse.beat')).kind, 'cron');
});
