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
import { type SchedulePreview, StoredSchedules } from 'nestjs-scheduling';
import { LoopbackGuard } from '../operations/loopback.guard.js';
import { InvalidScheduleFilter } from './invalid-schedule.filter.js';

@Controller('tenants/:id')
@UseGuards(LoopbackGuard)
@UseFilters(InvalidScheduleFilter)
export class TenantsController {
  constructor(private readonly schedules: StoredSchedules) {}

  @Get()
  async show(@Param('id') id: string) {
    return {
      digest: (await this.schedules.get('digest', id)) ?? null,
      trialReminder: (await this.schedules.get('trial-reminder', id)) ?? null,
    };
  }

  @Put('digest')
  async setDigest(
    @Param('id') id: string,
    @Body('cron') cron: string,
    @Body('timezone') timezone?: string,
  ): Promise<SchedulePreview> {
    await this.schedules.set('digest', id, { cron, timezone });
    return this.schedules.preview({ cron, timezone }, { count: 3 });
  }

  @Put('trial-reminder')
  async setTrialReminder(
    @Param('id') id: string,
    @Body('at') at: string,
    @Body('timezone') timezone?: string,
    @Body('plan') plan = 'basic',
  ): Promise<SchedulePreview> {
    await this.schedules.set('trial-reminder', id, { at, timezone, data: { plan } });
    return this.schedules.preview({ at, timezone });
  }

  /** Once this has answered, no replica starts another mail to the tenant. */
  @Delete()
  @HttpCode(HttpStatus.NO_CONTENT)
  async remove(@Param('id') id: string): Promise<void> {
    await this.schedules.delete('digest', id);
    await this.schedules.delete('trial-reminder', id);
  }
}
