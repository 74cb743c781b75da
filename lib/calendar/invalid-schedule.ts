import { SchedulingError } from '../support/errors.js';

export function invalidSchedule(message: string): SchedulingError {
  return new SchedulingError('INVALID_SCHEDULE', message);
}
