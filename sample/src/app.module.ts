import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { memoryStore, SchedulingModule } from 'nestjs-scheduling';
import { postgresStore } from 'nestjs-scheduling/postgres';
import { EmbeddedPool } from './embedded/embedded-pool.js';
import { embeddedQueues } from './embedded/embedded-queues.js';
import { BillingModule } from './billing/billing.module.js';
import { CheckoutModule } from './billing/checkout.module.js';
import { OperationsModule } from './operations/operations.module.js';
import { ReportsModule } from './reports/reports.module.js';
import { StockModule } from './stock/stock.module.js';
import { TenantsModule } from './tenants/tenants.module.js';
import { WebhooksModule } from './webhooks/webhooks.module.js';

const redisUrl = process.env.REDIS_URL;
const embedded = redisUrl ? undefined : new EmbeddedPool();

@Module({
  imports: [
    BullModule.forRootAsync({
      useFactory: () => (embedded ? embeddedQueues(embedded) : { connection: { url: redisUrl } }),
    }),
    SchedulingModule.forRoot({
      // Given no store, the library shares BullMQ's Redis.
      store: redisUrl ? undefined : memoryStore(),
      outbox: embedded && postgresStore(embedded, { table: 'public.scheduling_store' }),
      namespace: 'shop',
      // Shorter than the default, so that you can watch a dead replica's lock pass on.
      lease: '5s',
    }),
    BillingModule,
    ...(embedded ? [CheckoutModule.on(embedded)] : []),
    StockModule,
    ReportsModule,
    TenantsModule,
    WebhooksModule,
    OperationsModule,
  ],
})
export class AppModule {}
