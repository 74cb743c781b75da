import { Injectable, Logger } from '@nestjs/common';
import { OnSchedule, scheduleType, type StoredContext } from 'nestjs-scheduling';

export const TrialReminder = scheduleType<{ plan: string }>('trial-reminder');

/** The code is the same for all tenants. When it runs, and for whom, is in the store. */
@Injectable()
export class TenantMail {
  private readonly logger = new Logger('Tenants');

  @OnSchedule('digest', (s) => s.timeout('1m').retry({ attempts: 3 }))
  sendDigest({ id, scheduledAt }: StoredContext): void {
    this.logger.log(`Digest of ${scheduledAt.toISOString()} sent to ${id}`);
  }

  /** A timer is resumed after a crash, so a real mailer would get `runId` as an idempotency key. */
  @OnSchedule(TrialReminder)
  remindOfTrial({ id, data }: StoredContext<{ plan: string }>): void {
    this.logger.log(`Reminded ${id} that the trial of the ${data.plan} plan is ending`);
  }
}
