import { BullModule } from '@nestjs/bullmq';
import { type DynamicModule, Module } from '@nestjs/common';
import { EmbeddedPool } from '../embedded/embedded-pool.js';
import { CheckoutController, ReceiptsProcessor } from './checkout.js';

@Module({
  imports: [
    BullModule.registerQueue({ name: 'receipts', defaultJobOptions: { removeOnComplete: true } }),
  ],
  controllers: [CheckoutController],
  providers: [ReceiptsProcessor],
})
export class CheckoutModule {
  static on(pool: EmbeddedPool): DynamicModule {
    return { module: CheckoutModule, providers: [{ provide: EmbeddedPool, useValue: pool }] };
  }
}
