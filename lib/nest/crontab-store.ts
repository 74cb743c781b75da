import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { digest } from '../coordination/keys.js';
import { fileStore } from '../stores/file/index.js';
import type { SchedulingStore } from '../stores/store.js';
import { cliCommand } from '../support/passive.js';
import { chooseNamespace } from './namespace.js';

/**
 * The store of an app that configures none, in a passive process. Only `run` creates it, so if it
 * is not there, no crontab runs this app and there is nobody to meet in it.
 */
export function crontabStore(namespace: string | undefined): SchedulingStore | undefined {
  const isCrontab = cliCommand() === 'run';
  const directory = directoryOf(chooseNamespace(namespace, isCrontab ? [{ scope: 'host' }] : []));
  return isCrontab || existsSync(directory) ? fileStore(directory) : undefined;
}

// Not TMPDIR or XDG_STATE_HOME, which differ between cron and a login shell, and not the app's own
// directory, which a deployment replaces.
function directoryOf(namespace: string): string {
  const readable = namespace.replace(/\W+/g, '-').slice(0, 40);
  const name = `${readable}.${digest(namespace).slice(0, 8)}`;
  return join(homedir(), '.local', 'state', 'nestjs-scheduling', name);
}
