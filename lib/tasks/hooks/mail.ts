import { hostname } from 'node:os';
import { settlesWithin } from '../../support/clock.js';
import { formatDuration, SECOND } from '../../support/duration.js';
import { cleanOutput, cleanStart } from '../../support/clean-text.js';
import { SchedulingError } from '../../support/errors.js';
import { checkValue, readText } from '../../support/options.js';
import { messageOf } from '../../support/text.js';
import { TAIL_BYTES } from '../output/run-output.js';
import type { Run } from '../run/run.js';
import type { RunOutcome } from './hook-types.js';
import type { MailAddresses, Mailer, MailService } from './mail-types.js';

const DEADLINE_MS = 30 * SECOND;

/** Checks the `mailer` and `mailFrom` options. */
export function readMailService(mailer: Mailer, from: string | undefined): MailService {
  // The value is not shown: it is likely to be the SMTP settings, password included.
  if (typeof mailer?.sendMail !== 'function') {
    throw new SchedulingError(
      'INVALID_OPTION',
      '"mailer" must have a sendMail() method, as what nodemailer.createTransport() returns has.',
    );
  }
  return { mailer, from: from === undefined ? undefined : readAddress('"mailFrom"', from) };
}

export function readAddresses(method: string, addresses: MailAddresses): string[] {
  const list = [addresses].flat().map((one) => readAddress(`An address of ${method}()`, one));
  checkValue(list.length > 0, `${method}()`, 'given at least one address', addresses);
  return list;
}

function readAddress(what: string, value: unknown): string {
  const address = readText(what, value);
  const isUsable = /\S@\S/.test(address) && !/\p{Cc}/u.test(address);
  checkValue(isUsable, what, `like 'ops@example.com', on one line`, value);
  return address;
}

export async function mailOutcome(run: Run, outcome: RunOutcome, to: string[]): Promise<void> {
  const { mailer, from } = run.task.extras!.mail!;
  const message = {
    ...(from && { from }),
    to: [...to],
    subject: `Task ${outcome.status}: ${run.title}`,
    text: bodyOf(run, outcome),
  };
  try {
    const sending = Promise.resolve(mailer.sendMail(message));
    if (!(await settlesWithin(run.runtime.clock, DEADLINE_MS, sending))) {
      throw new Error(`The mailer did not finish within ${formatDuration(DEADLINE_MS)}.`);
    }
    // nodemailer resolves as long as one recipient was accepted.
    const { rejected = [] } = ((await sending) ?? {}) as { rejected?: unknown[] };
    if (rejected.length > 0) throw new Error(`The server refused ${rejected.join(', ')}.`);
  } catch (cause) {
    const problem = `The mail to ${to.join(', ')} failed: ${messageOf(cause)}`;
    throw new SchedulingError('NOTIFICATION_FAILED', problem, { cause });
  }
}

function bodyOf({ task, context }: Run, outcome: RunOutcome): string {
  const { status, error, output, isOutputCut } = outcome;
  const lines = [
    task.description,
    `Scheduled at: ${context.scheduledAt.toISOString()}`,
    `Host: ${hostname()}`,
    `Run: ${context.runId}`,
    status === 'failed' ? `Error: ${cleanStart(messageOf(error), TAIL_BYTES)}` : undefined,
    '',
    isOutputCut ? `[Only the last ${TAIL_BYTES / 1000} kB of the output are shown.]` : undefined,
    cleanOutput(output) || '[There was no output.]',
  ];
  return lines.filter((line) => line !== undefined).join('\n');
}
