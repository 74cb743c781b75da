import { hostname } from 'node:os';
import type { Mailer } from '../../tasks/hooks/mail.js';

/** A nodemailer transport with no default sender would leave out From, and servers drop such mail. */
export function fallbackSender(mailer: Mailer): string | undefined {
  const defaults = (mailer as { _defaults?: { from?: unknown } } | null)?._defaults;
  return defaults && !defaults.from ? `scheduler@${hostname()}` : undefined;
}
