import { Module } from '@nestjs/common';
import { SchedulingDashboardModule } from 'nestjs-scheduling/dashboard';
import { ActivityLog } from './activity-log.js';
import { LoopbackGuard } from './loopback.guard.js';
import { TasksController } from './tasks.controller.js';

@Module({
  imports: [SchedulingDashboardModule.forRoot({ guard: LoopbackGuard, path: 'scheduling' })],
  controllers: [TasksController],
  providers: [ActivityLog],
})
export class OperationsModule {}
