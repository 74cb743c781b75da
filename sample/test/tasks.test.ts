import { getQueueToken } from '@nestjs/bullmq';
import type { Provider } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { SchedulingModule } from 'nestjs-scheduling';
import { TestCluster } from 'nestjs-scheduling/testing';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { InvoiceExport } from '../src/billing/invoice-export.js';
import { Orders } from '../src/billing/orders.js';
import { Payments } from '../src/billing/payments.js';
import { SubscriptionBilling } from '../src/billing/subscription-billing.js';
import { SalesReport } from '../src/reports/sales-report.js';
import { StockSync } from '../src/stock/stock-sync.js';
import { Warehouses } from '../src/stock/warehouses.js';

let cluster: TestCluster;

beforeEach(() => {
  cluster = new TestCluster({ now: '2027-03-27T12:00:00.500Z' });
});

afterEach(() => cluster.close());

function bootReplica(providers: Provider[]) {
  return cluster.boot(
    Test.createTestingModule({ imports: [SchedulingModule.forRoot()], providers }),
  );
}

async function bootThreeReplicas(providers: Provider[]) {
  for (let replica = 0; replica < 3; replica++) await bootReplica(providers);
}

function timesOf(items: { scheduledAt: Date }[]) {
  return [...new Set(items.map(({ scheduledAt }) => scheduledAt.toISOString().slice(11, 19)))];
}

it('exports each period of invoices once, on one of three replicas', async () => {
  await bootThreeReplicas([InvoiceExport, Orders]);

  await cluster.advance('15s');

  const runs = cluster.runs('invoice-export');
  expect(runs.map(({ status }) => status)).toEqual(['succeeded', 'succeeded', 'succeeded']);
  expect(timesOf(runs)).toEqual(['12:00:05', '12:00:10', '12:00:15']);
});

it('exports the periods that ended while the shop was down', async () => {
  const beforeDeploy = await bootReplica([InvoiceExport, Orders]);
  await cluster.advance('5s');
  await beforeDeploy.close();
  await cluster.advance('15s');

  await bootReplica([InvoiceExport, Orders]);
  await cluster.advance('1s');

  expect(timesOf(cluster.runs())).toEqual(['12:00:05', '12:00:10', '12:00:15', '12:00:20']);
});

it('finishes a billing run that a deploy cuts short, and charges each customer once', async () => {
  const keys: string[] = [];
  const slowPayments = Object.assign(new Payments(), {
    async charge(_customer: number, idempotencyKey: string) {
      keys.push(idempotencyKey);
      await cluster.clock.sleep('5s');
    },
  });
  const providers = [SubscriptionBilling, { provide: Payments, useValue: slowPayments }];
  const beforeDeploy = await bootReplica(providers);
  await cluster.advance('17s');
  await bootReplica(providers);

  await Promise.all([beforeDeploy.close(), cluster.advance('40s')]);

  const customers = [1, 2, 3, 4, 5, 6, 7, 8];
  expect(keys).toEqual(customers.map((id) => `2027-03-27T12:00:15.000Z/${id}`));
  expect(cluster.runs('billing')).toMatchObject([{ replica: 1, status: 'succeeded' }]);
});

it('skips a stock sync while the one before is still counting', async () => {
  const search = { add: vi.fn() };
  const slowWarehouses = {
    names: ['Hamburg', 'Lyon'],
    async stockIn() {
      await cluster.clock.sleep('1500ms');
      return [{ sku: 'teapot', units: 4 }];
    },
  };
  await bootThreeReplicas([
    StockSync,
    { provide: Warehouses, useValue: slowWarehouses },
    { provide: getQueueToken('search'), useValue: search },
  ]);

  await cluster.advance('9s');

  expect(timesOf(cluster.runs())).toEqual(['12:00:02', '12:00:06']);
  expect(timesOf(cluster.skips())).toEqual(['12:00:04', '12:00:08']);
  expect(cluster.skips()[0]).toMatchObject({ name: 'stock-sync', reason: 'overlap' });
  expect(search.add).toHaveBeenLastCalledWith('reindex', { sku: 'teapot', inStock: 8 });
});

it('requests the report every night, even when the clocks jump over 02:00', async () => {
  const reports = { add: vi.fn(async (name: string) => ({ name })) };
  await bootThreeReplicas([SalesReport, { provide: getQueueToken('reports'), useValue: reports }]);

  await cluster.advance('2d');

  expect(cluster.runs('nightly-report')).toMatchObject([
    { scheduledAt: new Date('2027-03-28T03:00:00+02:00'), status: 'succeeded' },
    { scheduledAt: new Date('2027-03-29T02:00:00+02:00'), status: 'succeeded' },
  ]);
  expect(reports.add).toHaveBeenCalledTimes(2);
});
