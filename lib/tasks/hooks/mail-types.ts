/** A mail about a run. */
export interface MailMessage {
  /** Absent if the mailer is to fill in its own sender. */
  from?: string;
  to: string[];
  subject: string;
  text: string;
}

/** Sends mail. A nodemailer transport is one. */
export interface Mailer {
  sendMail(message: MailMessage): PromiseLike<unknown>;
}

/** One recipient, or several. */
export type MailAddresses = string | readonly string[];

export interface MailService {
  readonly mailer: Mailer;
  readonly from: string | undefined;
}
