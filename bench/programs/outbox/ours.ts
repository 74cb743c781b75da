import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import type { Provider } from '@nestjs/common';
import type { Job } from 'bullmq';
import { Outbox, SchedulingModule } from 'nestjs-scheduling';
import { postgresStore } from 'nestjs-scheduling/postgres';
import { bootApp } from '../shared/app.js';
import { CONCURRENCY, type Invoice, type OpenDispatcher, type Place } from './dispatcher.js';

export function bootShop({ postgresUrl, redisUrl }: Place, providers: Provider[] = []) {
  return bootApp({
    imports: [
      BullModule.forRoot({ connection: { url: redisUrl } }),
      BullModule.registerQueue({ name: 'invoices', defaultJobOptions: { removeOnComplete: true } }),
      SchedulingModule.forRoot({ outbox: postgresStore(postgresUrl) }),
    ],
    providers,
  });
}

export const open: OpenDispatcher = async (place, handle) => {
  @Processor('invoices', { concurrency: CONCURRENCY })
  class Invoices extends WorkerHost {
    async process({ data }: Job<Invoice>) {
      handle(data);
    }
  }
  const outbox = (await bootShop(place, [Invoices])).get(Outbox);
  return (tx, invoice) => outbox.add(tx, 'invoices', 'send', invoice);
};
