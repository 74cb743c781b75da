import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { memoryStore, SchedulingModule } from 'nestjs-scheduling';
import { embeddedQueues } from './embedded/embedded-queues.js';
import { BillingModule } from './billing/billing.module.js';
import { OperationsModule } from './operations/operations.module.js';
import { ReportsModule } from './reports/reports.module.js';
import { StockModule } from './stock/stock.module.js';
import { TenantsModule } from './tenants/tenants.module.js';

const redisUrl = process.env.REDIS_URL;

@Module({
  imports: [
    BullModule.forRootAsync({
      useFactory: () => (redisUrl ? { connection: { url: redisUrl } } : embeddedQueues()),
    }),
    SchedulingModule.forRoot({
      // Given no store, the library shares BullMQ's Redis.
      store: redisUrl ? undefined : memoryStore(),
      namespace: 'shop',
      // Shorter than the default, so that you can watch a dead replica's lock pass on.
      lease: '5s',
    }),
    BillingModule,
    StockModule,
    ReportsModule,
    TenantsModule,
    OperationsModule,
  ],
})
export class AppModule {}
