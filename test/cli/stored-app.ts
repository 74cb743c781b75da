import { appendFileSync } from 'node:fs';
import { Module } from '@nestjs/common';
import { OnSchedule, SchedulingModule } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';

const { journal, storeUrl, namespace } = JSON.parse(process.env.FIXTURE!);

class Digests {
  @OnSchedule('digest')
  send({ id }) {
    appendFileSync(journal, `digest ${id}\n`);
    if (id === 'broken') throw new Error('no mailbox');
  }
}

@Module({
  imports: [SchedulingModule.forRoot({ store: redisStore(storeUrl), namespace })],
  providers: [Digests],
})
export class AppModule {}
