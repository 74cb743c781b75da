import { Injectable, Logger } from '@nestjs/common';
import { SchedulingEvents } from 'nestjs-scheduling';

/** Logs what the library runs and what it holds back. */
@Injectable()
export class ActivityLog {
  constructor(events: SchedulingEvents) {
    const logger = new Logger('Activity');
    events.on('TaskSucceeded', ({ name, durationMs }) => {
      logger.log(`Task run: ${name} succeeded in ${Math.round(durationMs)} ms`);
    });
    events.on('TaskSkipped', ({ name, holder }) => {
      if (holder) logger.log(`Overlap skipped: ${name} is still held by process ${holder.pid}`);
    });
    events.on('JobDebounced', ({ name, id }) => {
      logger.log(`Burst collapsed: a newer ${name} of ${id} replaced the waiting one`);
    });
    events.on('UniqueJobSkipped', ({ name }) => {
      logger.log(`Duplicate dropped: a ${name} job is already under way`);
    });
  }
}
