import { Module } from '@nestjs/common';
import { memoryStore, SchedulingModule } from '../../lib/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';

const { url, namespace } = JSON.parse(process.env.FIXTURE!);

@Module({
  imports: [SchedulingModule.forRoot({ store: memoryStore(), outbox: postgresStore(url), namespace })],
})
export class AppModule {}
