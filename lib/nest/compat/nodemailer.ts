import { hostname } from 'node:os';
import type { Mailer } from '../../tasks/hooks/mail-types.js';
import { unsupported } from './unsupported.js';

/** What `createTransport()` returns. Only `_defaults` is private. */
interface Transport {
  readonly transporter?: { readonly mailer?: unknown };
  readonly _defaults?: { readonly from?: unknown };
}

/** A nodemailer transport with no default sender would leave out From, and servers drop such mail. */
export function fallbackSender(mailer: Mailer): string | undefined {
  const { transporter, _defaults } = Object(mailer) as Transport;
  if (_defaults) return _defaults.from ? undefined : `scheduler@${hostname()}`;
  // A mailer that only wraps a transport, as that of @nestjs-modules/mailer does, is not pointed back at.
  if (transporter && transporter.mailer === mailer) {
    throw unsupported('nodemailer', 'tell whether mail has a sender when "mailFrom" is not set');
  }
  return undefined;
}
