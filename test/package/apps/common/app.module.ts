import { Controller, Injectable, Module, Param, Post } from '@nestjs/common';
import { Scheduled, ScheduleRegistry, SchedulingModule, type TaskContext } from 'nestjs-scheduling';

@Injectable()
export class Ledger {
  readonly entries: string[] = [];
}

@Injectable()
export class Billing {
  constructor(private readonly ledger: Ledger) {}

  @Scheduled('0 2 * * *', { name: 'invoices', timezone: 'Europe/Berlin' })
  async exportInvoices({ scheduledAt }: TaskContext) {
    this.ledger.entries.push(scheduledAt.toISOString());
  }
}

@Injectable()
export class Pulse {
  beats = 0;

  @Scheduled((s) => s.everySecond())
  beat() {
    this.beats++;
  }
}

@Controller('tasks')
export class TasksController {
  constructor(private readonly registry: ScheduleRegistry) {}

  @Post(':name/run')
  run(@Param('name') name: string) {
    return this.registry.run(name);
  }
}

@Module({
  imports: [SchedulingModule.forRoot()],
  controllers: [TasksController],
  providers: [Ledger, Billing, Pulse],
})
export class AppModule {}
