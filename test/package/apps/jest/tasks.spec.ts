import { Test } from '@nestjs/testing';
import { TestCluster } from 'nestjs-scheduling/testing';
import { AppModule, Ledger, Pulse } from './app.module.js';
import { exercise } from './exercise.js';

it('runs a task on schedule and over HTTP, and answers 404 for an unknown one', async () => {
  expect(await exercise()).toMatchObject({
    ranOnSchedule: true,
    known: { status: 'succeeded' },
    unknown: { status: 404, body: { message: expect.stringContaining('payroll') } },
  });
});

it('runs a nightly task once a night on three replicas, on a fake clock', async () => {
  const cluster = new TestCluster({ now: '2027-03-01T12:00:00Z' });
  const ledger = new Ledger();
  for (let replica = 0; replica < 3; replica++) {
    const builder = Test.createTestingModule({ imports: [AppModule] });
    builder.overrideProvider(Ledger).useValue(ledger).overrideProvider(Pulse).useValue({});
    await cluster.boot(builder);
  }

  await cluster.advance('2d');
  await cluster.close();

  expect(ledger.entries).toEqual(['2027-03-02T01:00:00.000Z', '2027-03-03T01:00:00.000Z']);
  expect(cluster.runs('invoices').map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
});
