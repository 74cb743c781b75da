import { Injectable } from '@nestjs/common';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { SchedulingModule } from 'nestjs-scheduling';
import { redisStore } from 'nestjs-scheduling/redis';

@Injectable()
class Reports {
  @Cron('0 2 * * *')
  async build() {}
}

afterEach(() => {
  jest.useRealTimers();
});

it.each(['real', 'fake'])('closes straight after init under %s timers', async (timers) => {
  if (timers === 'fake') jest.useFakeTimers();
  const logger = { log: jest.fn(), warn: jest.fn(), error: jest.fn() };
  const app = await Test.createTestingModule({
    imports: [
      ScheduleModule.forRoot(),
      SchedulingModule.forRoot({ store: redisStore(process.env.REDIS_URL), guardCron: true }),
    ],
    providers: [Reports],
  })
    .setLogger(logger)
    .compile();

  await app.init();
  await app.close();

  expect(logger.log).toHaveBeenCalledWith(expect.stringMatching(/\b1 task/), 'Scheduling');
  expect(logger.error).not.toHaveBeenCalled();
});
