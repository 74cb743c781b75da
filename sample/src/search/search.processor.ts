import { Processor, WorkerHost } from '@nestjs/bullmq';
import { Logger } from '@nestjs/common';
import type { Job } from 'bullmq';
import { DebounceFor } from 'nestjs-scheduling';

export interface Reindex {
  readonly sku: string;
  readonly inStock: number;
}

/** However often a product changes in a burst, it is reindexed once, with its last state. */
@Processor('search')
@DebounceFor('1500ms', { job: 'reindex', id: (data: Reindex) => data.sku, maxWait: '5s' })
export class SearchProcessor extends WorkerHost {
  private readonly logger = new Logger(SearchProcessor.name);

  async process({ data }: Job<Reindex>): Promise<void> {
    this.logger.log(`Reindexed ${data.sku}: ${data.inStock} in stock`);
  }
}
