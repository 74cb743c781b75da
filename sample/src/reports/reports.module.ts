import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { BillingModule } from '../billing/billing.module.js';
import { ReportsController } from './reports.controller.js';
import { ReportsProcessor } from './reports.processor.js';
import { SalesReport } from './sales-report.js';

@Module({
  imports: [
    BullModule.registerQueue({ name: 'reports', defaultJobOptions: { removeOnComplete: true } }),
    BillingModule,
  ],
  controllers: [ReportsController],
  providers: [SalesReport, ReportsProcessor],
})
export class ReportsModule {}
