import { Processor, WorkerHost } from '@nestjs/bullmq';
import { Logger } from '@nestjs/common';
import type { Job } from 'bullmq';
import { RateLimited, WithoutOverlapping } from 'nestjs-scheduling';

export interface Delivery {
  customer: string;
  endpoint: string;
  type: string;
}

/** Each endpoint gets its events in order, and each customer as many a minute as its plan allows. */
@Processor('webhooks', { concurrency: 10 })
@WithoutOverlapping({ id: (data: Delivery) => data.endpoint, ordered: true })
@RateLimited((data: Delivery, self: WebhooksProcessor) => self.rateOf(data.customer), '1m', {
  id: (data: Delivery) => data.customer,
})
export class WebhooksProcessor extends WorkerHost {
  private readonly logger = new Logger(WebhooksProcessor.name);

  /** A real shop would look the plan up. */
  async rateOf(customer: string): Promise<number> {
    return customer === 'acme' ? 600 : 10;
  }

  /** Nothing is sent: the endpoints are made up, and so is the warehouse's refusal. */
  async process({ data: { endpoint, type } }: Job<Delivery>): Promise<void> {
    if (endpoint.endsWith('/warehouse') && type === 'order.lost') {
      throw new Error(`${endpoint} answered 503`);
    }
    this.logger.log(`Delivered ${type} to ${endpoint}`);
  }
}
