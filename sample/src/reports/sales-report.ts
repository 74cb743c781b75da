import { InjectQueue } from '@nestjs/bullmq';
import { Injectable } from '@nestjs/common';
import type { Queue } from 'bullmq';
import { type DispatchOutcome, dispatchOutcome, Scheduled } from 'nestjs-scheduling';

@Injectable()
export class SalesReport {
  constructor(@InjectQueue('reports') private readonly reports: Queue) {}

  @Scheduled('0 2 * * *', { name: 'nightly-report', timezone: 'Europe/Berlin' })
  async request(): Promise<DispatchOutcome> {
    return dispatchOutcome(await this.reports.add('sales', {}));
  }
}
