import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { OnSchedule, SchedulingModule } from '../../lib/index.js';
import { OPEN } from './open.js';

// A replica whose runs never end. It tells its parent of each.

const [kind, url, namespace] = process.argv.slice(2);

class Handler {
  @OnSchedule('digest', (s) => s.lease('5s'))
  async handle({ id, saveCheckpoint }) {
    await saveCheckpoint('halfway');
    process.send(id);
    await new Promise(() => {});
  }
}

@Module({
  imports: [SchedulingModule.forRoot({ store: OPEN[kind](url), namespace })],
  providers: [Handler],
})
class AppModule {}

process.on('disconnect', () => process.exit());
await NestFactory.createApplicationContext(AppModule, { logger: false });
process.send('ready');
