import { Injectable, Logger } from '@nestjs/common';
import { Scheduled, type TaskContext } from 'nestjs-scheduling';
import { Payments } from './payments.js';

@Injectable()
export class SubscriptionBilling {
  private readonly logger = new Logger(SubscriptionBilling.name);

  constructor(private readonly payments: Payments) {}

  // A real shop would bill at night. If a crash or a deploy cuts the run short, another replica
  // starts it again with the same `scheduledAt` and the last checkpoint.
  @Scheduled((s) =>
    s.name('billing').description('Charges every subscriber').everyFifteenSeconds().resumable(),
  )
  async bill({ scheduledAt, checkpoint, saveCheckpoint }: TaskContext<number>): Promise<void> {
    for (const customer of await this.payments.customersAfter(checkpoint ?? 0)) {
      // A crash between these two lines repeats one request, which the key makes harmless.
      await this.payments.charge(customer, `${scheduledAt.toISOString()}/${customer}`);
      await saveCheckpoint(customer);
    }
    this.logger.log(`Billed every subscriber for ${scheduledAt.toISOString()}`);
  }
}
