import { Controller, Get, HttpCode, HttpStatus, Param, Post, UseGuards } from '@nestjs/common';
import { type RunResult, ScheduleRegistry, type TaskRow } from 'nestjs-scheduling';
import { LoopbackGuard } from './loopback.guard.js';

@Controller('tasks')
@UseGuards(LoopbackGuard)
export class TasksController {
  constructor(private readonly registry: ScheduleRegistry) {}

  @Get()
  list(): Promise<TaskRow[]> {
    return this.registry.list();
  }

  /** An unknown name throws `UnknownTaskError`, which Nest answers with a 404. */
  @Post(':name/run')
  @HttpCode(HttpStatus.OK)
  run(@Param('name') name: string): Promise<RunResult> {
    return this.registry.run(name);
  }
}
