import { setTimeout as sleep } from 'node:timers/promises';
import { Processor, WorkerHost } from '@nestjs/bullmq';
import { Logger } from '@nestjs/common';
import { ShouldBeUnique } from 'nestjs-scheduling';
import { Orders, totalOf } from '../billing/orders.js';

const DAY_MS = 24 * 60 * 60 * 1000;
const RENDERING_MS = 3000;

/** While a sales report is waiting or being written, further requests for it are dropped. */
@Processor('reports')
@ShouldBeUnique({ job: 'sales', uniqueFor: '10m' })
export class ReportsProcessor extends WorkerHost {
  private readonly logger = new Logger(ReportsProcessor.name);

  constructor(private readonly orders: Orders) {
    super();
  }

  async process(): Promise<void> {
    const orders = await this.orders.placedBetween(new Date(Date.now() - DAY_MS), new Date());
    await sleep(RENDERING_MS);
    this.logger.log(`Sales report: ${orders.length} orders worth ${totalOf(orders)} in 24 hours`);
  }
}
