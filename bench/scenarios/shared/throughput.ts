import { startProgram } from '../../harness/processes.js';
import {
  type Bench,
  faultsOf,
  type Measure,
  type Metric,
  type Sample,
} from '../../harness/scenario.js';
import type { LocksProgram } from '../../programs/locks.js';
import type { Throughput } from '../../programs/shared/meters.js';

export const RATE: Metric = { key: 'rate', label: 'Per second', better: 'higher' };
export const CPU_EACH: Metric = { key: 'cpu', label: 'CPU µs each', better: 'lower' };
export const REDIS_EACH: Metric = { key: 'redis', label: 'Redis CPU µs each', better: 'lower' };

export const THROUGHPUT_ROUNDS = 5;

export function rateMetrics(ratio: number): Metric[] {
  return [{ ...RATE, targets: [{ ratio }] }, CPU_EACH, REDIS_EACH];
}

export function countCallers(callers: number): string {
  return callers === 1 ? '1 caller' : `${callers} callers`;
}

/** A stretch of work, and how often each thing went wrong in it. */
type Stretch = Throughput & { readonly mistakes: Record<string, number> };

export async function sampleOf(bench: Bench, work: () => Promise<Stretch>): Promise<Sample> {
  const redisUse = await bench.redis.meter();
  const { calls, perSecond, cpuMicros, mistakes } = await work();
  const values = {
    [RATE.key]: perSecond,
    [CPU_EACH.key]: cpuMicros / calls,
    [REDIS_EACH.key]: (await redisUse()).cpuMicros / calls,
  };
  return { values, faults: faultsOf(mistakes) };
}

/** Warms `work` up, and returns the measure of one round of it. */
export async function warmedUp(
  bench: Bench,
  work: (ms: number) => Promise<Stretch>,
): Promise<Measure> {
  await work(bench.size(1000, 50));
  return () => sampleOf(bench, () => work(bench.size(300, 100)));
}

export async function prepareLocking(bench: Bench, options: Parameters<LocksProgram>[0]) {
  const locks = await startProgram<LocksProgram>('locks', options);
  const intrusions = (await locks.excludes()) ? 0 : 1;
  return warmedUp(bench, async (ms) => {
    const { refused, ...throughput } = await locks.lockAndRelease(ms);
    const mistakes = { 'held lock granted again': intrusions, 'free locks refused': refused };
    return { ...throughput, mistakes };
  });
}
