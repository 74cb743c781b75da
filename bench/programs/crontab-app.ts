import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { Scheduled, SchedulingModule } from 'nestjs-scheduling';
import { classWithMethods } from './schedulers/methods.js';
import { tasksOf } from './schedulers/workload.js';

const Tasks = classWithMethods(
  tasksOf({ count: Number(process.env.TASKS), rhythm: 'hours away' }),
  () => {},
  ({ cron }) => Scheduled(cron),
);

@Module({ imports: [SchedulingModule.forRoot()], providers: [Tasks] })
export class AppModule {}
