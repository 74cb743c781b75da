import { InjectQueue } from '@nestjs/bullmq';
import { Injectable, Logger } from '@nestjs/common';
import type { Queue } from 'bullmq';
import { Scheduled, type TaskContext } from 'nestjs-scheduling';
import type { Reindex } from '../search/search.processor.js';
import { Warehouses } from './warehouses.js';

@Injectable()
export class StockSync {
  private readonly logger = new Logger(StockSync.name);

  constructor(
    private readonly warehouses: Warehouses,
    @InjectQueue('search') private readonly search: Queue<Reindex>,
  ) {}

  // A run takes longer than two seconds. Tasks never overlap, so the next occurrence is skipped.
  @Scheduled((s) =>
    s.name('stock-sync').description('Counts the stock of every warehouse').everyTwoSeconds(),
  )
  async sync({ signal }: TaskContext): Promise<void> {
    const totals = new Map<string, number>();
    for (const warehouse of this.warehouses.names) {
      for (const { sku, units } of await this.warehouses.stockIn(warehouse, signal)) {
        const inStock = (totals.get(sku) ?? 0) + units;
        totals.set(sku, inStock);
        // An ordinary add(). The processor's decorator collapses the burst.
        await this.search.add('reindex', { sku, inStock });
      }
    }
    this.logger.log(`Counted the stock of ${this.warehouses.names.join(', ')}`);
  }
}
