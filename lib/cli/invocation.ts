import type { Controls } from '../nest/controls.js';
import type { Terminal } from './terminal.js';

/** The options on the command line. */
export interface Flags {
  readonly json?: boolean;
  readonly next?: boolean;
  readonly timezone?: string;
  readonly failed?: boolean;
  readonly run?: string;
  readonly from?: string;
  readonly to?: string;
  readonly detach?: boolean;
  readonly cancel?: boolean;
  readonly only?: 'failing' | 'late';
  readonly prefix?: string;
  readonly after?: string;
  readonly limit?: number;
  readonly handler?: string;
  readonly id?: string;
  readonly yes?: boolean;
  readonly all?: boolean;
  readonly target?: string;
  readonly job?: string;
}

/** A booted app, and what the command line asks of it. */
export interface Invocation extends Controls {
  readonly terminal: Terminal;
  /** The task that was named, if any. */
  readonly name: string | undefined;
  readonly args: readonly string[];
  readonly flags: Flags;
}
