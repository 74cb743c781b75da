// A replica on whichever build of the library it is given. It reports its runs until told to close.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';

const { Scheduled, SchedulingModule } = await import(process.argv[2]);

class Pulse {
  @Scheduled((s) => s.everySecond())
  beat({ name }) {
    process.send({ name });
  }
}

@Module({ imports: [SchedulingModule.forRoot()], providers: [Pulse] })
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule, { logger: ['error'] });
process.once('message', async () => {
  await app.close();
  process.disconnect();
});
