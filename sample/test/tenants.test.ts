import { Test } from '@nestjs/testing';
import { SchedulingModule, StoredSchedules } from 'nestjs-scheduling';
import { TestCluster } from 'nestjs-scheduling/testing';
import { expect, it, onTestFinished } from 'vitest';
import { TenantMail } from '../src/tenants/tenant-mail.js';

it("sends each tenant's digest once at its own nine o'clock, and none after it has left", async () => {
  const cluster = new TestCluster({ now: '2027-03-01T00:00:00Z' });
  onTestFinished(() => cluster.close());
  const bootReplica = () =>
    cluster.boot(
      Test.createTestingModule({ imports: [SchedulingModule.forRoot()], providers: [TenantMail] }),
    );
  await bootReplica();
  const schedules = (await bootReplica()).get(StoredSchedules);

  await schedules.set('digest', 'acme', { cron: '0 9 * * *', timezone: 'Europe/Berlin' });
  await schedules.set('digest', 'globex', { cron: '0 9 * * *', timezone: 'America/New_York' });
  await cluster.advance('1d');
  await schedules.delete('digest', 'acme');
  await cluster.advance('1d');

  expect(cluster.runs('digest').map(({ id, scheduledAt }) => [id, scheduledAt])).toEqual([
    ['acme', new Date('2027-03-01T08:00:00Z')],
    ['globex', new Date('2027-03-01T14:00:00Z')],
    ['globex', new Date('2027-03-02T14:00:00Z')],
  ]);
});
