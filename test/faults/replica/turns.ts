import { Inject } from '@nestjs/common';
import { type Lock, LockService, ScheduleRegistry } from '../../../lib/index.js';
import { MANUAL_TASK } from '../workload.js';
import { work } from './process.js';

const WAIT = { wait: '500ms' };

/** Competes for the workload's locks, each through another part of the API. */
export class Turns {
  @Inject(LockService) private readonly locks: LockService;
  @Inject(ScheduleRegistry) private readonly registry: ScheduleRegistry;
  private acquired: Promise<void> | undefined;
  private isClosing = false;

  async take(key: string) {
    if (key === MANUAL_TASK) await this.registry.run(key);
    else if (key === 'lock-b') await this.run(key);
    else if (!this.isClosing) await (this.acquired = this.acquire(key));
  }

  /** Shutdown releases a lock of `acquire` and cannot know of its work, so the app waits for that. */
  async beforeApplicationShutdown() {
    this.isClosing = true;
    await Promise.allSettled([this.acquired]);
  }

  private async acquire(key: string) {
    const lock = await this.locks.acquire(key, WAIT);
    if (!lock) return;
    await workUnder(key, lock);
    await lock.release();
  }

  private async run(key: string) {
    try {
      await this.locks.run(key, (lock) => workUnder(key, lock), WAIT);
    } catch (error) {
      if (error.code !== 'LOCK_TIMEOUT') throw error;
    }
  }
}

function workUnder(key: string, { fencingToken, signal }: Lock) {
  return work({ key, token: fencingToken }, 300, signal);
}
