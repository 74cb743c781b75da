import { SchedulingError } from '../../support/errors.js';
import type { AfterStep, BeforeStep } from '../hooks/hook-types.js';
import type { MailService } from '../hooks/mail-types.js';
import type { Host } from '../host.js';
import { checkUser } from '../kinds/user.js';
import type { OutputTarget } from '../output/output-file.js';

/** A task's hooks, output and user. Most tasks have none, and then no such object. */
export class TaskExtras {
  readonly before: BeforeStep[] = [];
  readonly after: AfterStep[] = [];
  file: OutputTarget | undefined;
  storesOutput = false;
  /** Whether one of the `after` steps is a hook of the app's, which is given the output. */
  hasAfterHook = false;
  user: string | undefined;
  /** The first builder method that asked for mail. */
  mailMethod: string | undefined;
  mail: MailService | undefined;

  get takesOutput(): boolean {
    return Boolean(this.file ?? this.mailMethod) || this.storesOutput || this.hasAfterHook;
  }

  /** Takes what it needs from the app, and refuses what the app or the machine cannot give. */
  connect(host: Host, isProcess: boolean, isInEnvironment: boolean): void {
    this.mail = host.mail;
    if (this.mailMethod && !this.mail) {
      throw new SchedulingError(
        'INVALID_SCHEDULE',
        `${this.mailMethod}() needs the "mailer" option of SchedulingModule, ` +
          `such as a nodemailer transport.`,
      );
    }
    if (this.user === undefined) return;
    if (!isProcess) {
      throw new SchedulingError(
        'INVALID_SCHEDULE',
        `user() applies to exec() and command() only, and this task runs inside the app. ` +
          `Remove it, or make the task a command.`,
      );
    }
    checkUser(this.user, host.runsSchedule && isInEnvironment);
  }
}
