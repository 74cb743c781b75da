import { Injectable } from '@nestjs/common';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { OnOneServer, SchedulingModule } from 'nestjs-scheduling';
import { TestCluster } from 'nestjs-scheduling/testing';

@Injectable()
class Reports {
  @Cron('0 2 * * *', { name: 'nightly', timeZone: 'UTC' })
  @OnOneServer()
  async build() {}

  @Cron('0 3 * * *', { name: 'unguarded' })
  refreshCache() {}
}

function createApp() {
  return Test.createTestingModule({
    imports: [ScheduleModule.forRoot(), SchedulingModule.forRoot()],
    providers: [Reports],
  });
}

afterEach(() => {
  delete process.env.NESTJS_SCHEDULING_PASSIVE;
});

it('runs a guarded @Cron once a night on three replicas', async () => {
  const cluster = new TestCluster({ now: '2027-03-01T12:00:00Z' });
  for (let replica = 0; replica < 3; replica++) await cluster.boot(createApp());

  await cluster.advance('2d');
  await cluster.close();

  expect(cluster.runs('nightly').map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
});

it.each([
  { process: 'an ordinary process', isPassive: '', isActive: true },
  { process: 'the child of a scheduled command', isPassive: '1', isActive: false },
])('in $process, an unguarded @Cron is active: $isActive', async ({ isPassive, isActive }) => {
  process.env.NESTJS_SCHEDULING_PASSIVE = isPassive;
  const app = await createApp().compile();
  await app.init();

  const wasActive = app.get(SchedulerRegistry).getCronJob('unguarded').isActive;
  await app.close();

  expect(wasActive).toBe(isActive);
});
