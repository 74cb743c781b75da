import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { SearchProcessor } from './search.processor.js';

@Module({
  imports: [
    BullModule.registerQueue({ name: 'search', defaultJobOptions: { removeOnComplete: true } }),
  ],
  providers: [SearchProcessor],
  exports: [BullModule],
})
export class SearchModule {}
