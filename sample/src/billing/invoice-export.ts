import { Injectable, Logger } from '@nestjs/common';
import { Scheduled, type TaskContext } from 'nestjs-scheduling';
import { Orders, totalOf } from './orders.js';

const PERIOD_MS = 5000;

@Injectable()
export class InvoiceExport {
  private readonly logger = new Logger(InvoiceExport.name);

  constructor(private readonly orders: Orders) {}

  // The period ends at `scheduledAt`, not now, so that a late run covers the same orders.
  // With `catchUp`, periods that ended during a restart are exported afterwards.
  @Scheduled((s) =>
    s
      .name('invoice-export')
      .description('Sends new invoices to the accounting system')
      .everyFiveSeconds()
      .catchUp('all', { within: '5m' }),
  )
  async export({ scheduledAt }: TaskContext): Promise<void> {
    const from = new Date(scheduledAt.getTime() - PERIOD_MS);
    const orders = await this.orders.placedBetween(from, scheduledAt);
    this.logger.log(`Exported ${orders.length} invoices worth ${totalOf(orders)}`);
  }
}
