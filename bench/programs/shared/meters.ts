import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

/** Milliseconds on a clock that all processes of the machine share. */
export function sharedNow(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export function sleepUntil(epochMs: number): Promise<void> {
  return sleep(Math.max(0, epochMs - Date.now()));
}

/** User and system time of the process, its compiler and collector threads included. */
export function cpuMicros(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** What survives a full collection, buffers included. */
export function liveMegabytes(): number {
  // Buffers that one collection finds are counted until the next.
  gc!();
  gc!();
  const { heapUsed, external } = process.memoryUsage();
  return (heapUsed + external) / 1e6;
}

/** Resolves to a function that ends the watch with the longest gap between two 5 ms timers. */
export async function watchStalls(): Promise<() => Promise<number>> {
  const resolution = 5;
  const delays = monitorEventLoopDelay({ resolution });
  delays.enable();
  // A stall is seen only if the monitor ticks before it and after it.
  await sleep(2 * resolution);
  return async () => {
    await sleep(2 * resolution);
    delays.disable();
    return delays.max / 1e6;
  };
}

export interface Throughput {
  readonly calls: number;
  readonly perSecond: number;
  readonly cpuMicros: number;
}

/** Each caller makes one call after another, until the time is up or `limit` calls are made. */
export async function keepCalling(
  { callers, ms = Infinity, limit = Infinity }: { callers: number; ms?: number; limit?: number },
  call: (caller: number, sequence: number) => unknown,
): Promise<Throughput> {
  const cpuBefore = cpuMicros();
  const startedAt = performance.now();
  let calls = 0;
  await Promise.all(
    Array.from({ length: callers }, async (_, caller) => {
      while (calls < limit && performance.now() - startedAt < ms) await call(caller, calls++);
    }),
  );
  const seconds = (performance.now() - startedAt) / 1000;
  return { calls, perSecond: calls / seconds, cpuMicros: cpuMicros() - cpuBefore };
}
