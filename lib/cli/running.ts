import type { RunResult } from '../tasks/run/task-context.js';
import { cleanText } from '../support/clean-text.js';
import { sleep } from '../support/clock.js';
import { DAY } from '../support/duration.js';
import { SKIP_REASONS } from '../support/skip-reasons.js';
import { messageOf } from '../support/text.js';
import type { Invocation } from './invocation.js';
import { lookUpTask, noteReach, requireSharedStore } from './reach.js';

/** Endings and skips that nobody asked for. */
const MISHAPS: readonly unknown[] = [
  'failed',
  'interrupted',
  'filter-error',
  'store-unavailable',
  'shutting-down',
];

export async function run(invocation: Invocation): Promise<boolean> {
  const { scheduler, terminal } = invocation;
  requireSharedStore(invocation);
  const launchedAt = scheduler.runtime.clock.now() - process.uptime() * 1000;
  let wasAnythingDue = false;
  let isAllWell = true;
  await invocation.runCrontab(launchedAt, (name, result) => {
    wasAnythingDue = true;
    isAllWell &&= !MISHAPS.includes(result.reason ?? result.status);
    terminal.print(`${new Date().toISOString()} ${describe(name, result)}`);
  });
  if (!wasAnythingDue) terminal.print('No tasks are due.');
  return isAllWell;
}

/** The app does the work. This keeps the process alive until it shuts down, even with no task. */
export async function work({ scheduler }: Invocation): Promise<boolean> {
  const { clock, workload } = scheduler.runtime;
  while (!workload.isStopping) await sleep(clock, DAY, workload.stopping);
  return true;
}

export async function test(invocation: Invocation): Promise<boolean> {
  const { registry, terminal } = invocation;
  const name = invocation.name!;
  await lookUpTask(invocation);
  noteReach(invocation);
  const result = await registry.run(name);
  // A run by hand ignores `environments()`, so that reason has one cause here.
  const isProductions = result.reason === 'environment';
  terminal.print(isProductions ? leftToProduction(invocation) : describe(name, result));
  return result.status === 'succeeded';
}

function leftToProduction({ name, scheduler }: Invocation): string {
  return (
    `"${name}" was skipped (environment): production runs it, and this command's environment is ` +
    `"${scheduler.settings.profile.environment}". Set NODE_ENV=production to act for production.`
  );
}

function describe(name: string, { status, reason, error }: RunResult): string {
  if (status === 'interrupted') return `"${name}" was cut short, and will be resumed`;
  if (reason === 'replaced') return `"${name}" was stopped (${reason}): ${SKIP_REASONS[reason]}`;
  if (reason) return `"${name}" was skipped (${reason}): ${SKIP_REASONS[reason]}`;
  return status === 'failed'
    ? `"${name}" failed: ${cleanText(messageOf(error))}`
    : `"${name}" succeeded`;
}
