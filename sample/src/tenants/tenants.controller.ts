import {
  Body,
  Controller,
  Delete,
  Get,
  HttpCode,
  HttpStatus,
  Param,
  Put,
  UseFilters,
  UseGuards,
} from '@nestjs/common';
import { type SchedulePreview, type ScheduleSpec, StoredSchedules } from 'nestjs-scheduling';
import { LoopbackGuard } from '../operations/loopback.guard.js';
import { InvalidScheduleFilter } from './invalid-schedule.filter.js';
import { TrialReminder } from './tenant-mail.js';

@Controller('tenants/:id')
@UseGuards(LoopbackGuard)
@UseFilters(InvalidScheduleFilter)
export class TenantsController {
  constructor(private readonly schedules: StoredSchedules) {}

  @Get()
  async show(@Param('id') id: string) {
    return {
      digest: (await this.schedules.get('digest', id)) ?? null,
      trialReminder: (await this.schedules.get(TrialReminder, id)) ?? null,
    };
  }

  /** The body has a `cron`, or a rule such as `{ "rrule": "FREQ=WEEKLY;INTERVAL=2", "startAt": "2027-03-02 9:00" }`. */
  @Put('digest')
  async setDigest(
    @Param('id') id: string,
    @Body() { cron, rrule, startAt, except, timezone }: ScheduleSpec = {},
  ): Promise<SchedulePreview> {
    const row = await this.schedules.set('digest', id, { cron, rrule, startAt, except, timezone });
    return this.schedules.preview(row, { count: 3 });
  }

  @Put('trial-reminder')
  async setTrialReminder(
    @Param('id') id: string,
    @Body('at') at: string,
    @Body('timezone') timezone?: string,
    @Body('plan') plan = 'basic',
  ): Promise<SchedulePreview> {
    await this.schedules.set(TrialReminder, id, { at, timezone, data: { plan } });
    return this.schedules.preview({ at, timezone });
  }

  /** Once this has answered, no replica starts another mail to the tenant. */
  @Delete()
  @HttpCode(HttpStatus.NO_CONTENT)
  async remove(@Param('id') id: string): Promise<void> {
    await this.schedules.deleteMany({ id });
  }
}
