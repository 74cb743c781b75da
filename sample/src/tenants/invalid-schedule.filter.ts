import { type ArgumentsHost, BadRequestException, Catch } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { SchedulingError } from 'nestjs-scheduling';

/** Answers a tenant's mistake with a 400. The message is worded for them. */
@Catch(SchedulingError)
export class InvalidScheduleFilter extends BaseExceptionFilter {
  override catch(error: SchedulingError, host: ArgumentsHost): void {
    const isMistake = error.code === 'INVALID_SCHEDULE';
    super.catch(isMistake ? new BadRequestException(error.message) : error, host);
  }
}
