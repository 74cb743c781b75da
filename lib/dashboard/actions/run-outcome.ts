import { setTimeout as pause } from 'node:timers/promises';
import type { RunResult } from '../../tasks/run/task-context.js';
import { cleanText } from '../../support/clean-text.js';
import { ignore } from '../../support/contain.js';
import { SKIP_REASONS } from '../../support/skip-reasons.js';
import { messageOf, shorten } from '../../support/text.js';
import type { Outcome } from '../api-types.js';

/** How long the answer to "run" waits for a run that has started. */
const QUICK_RUN_MS = 500;

const NOT_STARTED: Partial<Record<string, string>> = {
  overlap: 'another run holds its lock',
  environment: 'it belongs to production, whose store this replica shares',
  'shutting-down': 'this replica is shutting down',
};

/** Tells how a quick run ended, and of a longer one only that it has started. */
export async function runOutcome(
  title: string,
  run: (onStart: () => void) => Promise<RunResult>,
): Promise<Outcome> {
  let onStart = ignore;
  const started = new Promise<void>((resolve) => (onStart = resolve));
  const isLong = started.then(() => pause(QUICK_RUN_MS, undefined, { ref: false }));
  const result = await Promise.race([run(() => onStart()), isLong]);
  if (!result) return { ok: true, message: `Started ${title}.` };
  return { ok: result.status === 'succeeded', message: `${title} ${describeEnd(result)}` };
}

function describeEnd({ status, reason = 'overlap', error }: RunResult): string {
  if (status === 'succeeded') return 'succeeded.';
  if (status === 'failed') return `failed: ${shorten(cleanText(messageOf(error)))}`;
  if (status === 'interrupted') return 'was cut short, and a replica will resume it.';
  if (reason === 'replaced') return `was stopped: ${SKIP_REASONS[reason]}.`;
  if (reason === 'job-dropped') return `queued nothing: ${SKIP_REASONS[reason]}.`;
  return `did not start: ${NOT_STARTED[reason] ?? SKIP_REASONS[reason]}.`;
}
