import { SchedulingError } from '../support/errors.js';
import type { Invocation } from './invocation.js';

// The commands whose whole point is their effect on other processes. Each says what it did.

export async function pause({ registry, name }: Invocation): Promise<string> {
  await (name === undefined ? registry.pauseAll() : registry.pause(name));
  return name === undefined ? 'Paused the schedule.' : `Paused "${name}".`;
}

export async function resume({ registry, name }: Invocation): Promise<string> {
  await (name === undefined ? registry.resumeAll() : registry.resume(name));
  if (name !== undefined) {
    const { paused } = await registry.get(name);
    return `Resumed "${name}".${paused ? ' The whole schedule is still paused: run "resume".' : ''}`;
  }
  const paused = (await registry.list()).filter((row) => row.paused).map((row) => `"${row.name}"`);
  const rest = paused.length > 0 ? ` Still paused by name: ${paused.join(', ')}.` : '';
  return `Resumed the schedule.${rest}`;
}

export async function interrupt({ scheduler }: Invocation): Promise<string> {
  await scheduler.changeSwitches((switches) => switches.interrupt());
  return 'Interrupted. "run" commands under way start no more repeats.';
}

export async function down({ registry }: Invocation): Promise<string> {
  await registry.enterMaintenance();
  return 'Maintenance mode is on.';
}

export async function up({ registry }: Invocation): Promise<string> {
  await registry.leaveMaintenance();
  return 'Maintenance mode is off.';
}

export async function clearCache({
  registry,
  name,
  flags: { run: runId },
}: Invocation): Promise<string> {
  if (runId !== undefined) {
    if (name === undefined) {
      throw new SchedulingError('INVALID_OPTION', '--run needs the name of its task.');
    }
    const wasHeld = await registry.releaseLock(name, { runId });
    return `Run ${runId} of "${name}" ${wasHeld ? 'has lost its lock' : 'holds no lock'}.`;
  }
  const names = name === undefined ? (await registry.list()).map((row) => row.name) : [name];
  const wereHeld = await Promise.all(names.map((task) => registry.releaseLock(task)));
  const freed = names.filter((_task, index) => wereHeld[index]);
  return freed.map((task) => `Freed the lock of "${task}".`).join('\n') || 'No lock was held.';
}
