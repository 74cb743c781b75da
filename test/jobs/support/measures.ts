export const range = (count) => Array.from({ length: count }, (_, n) => n);

/** Jobs numbered from `from`, for `addBulk`. */
export const jobsOf = (id, count, from = 0, opts = {}) =>
  range(count).map((n) => ({ name: 'sync', data: { id, n: from + n }, opts }));

export const numbersOf = (payloads, id) =>
  payloads.filter((data) => data.id === id).map(({ n }) => n);

/** The most of `times` that any span of `spanMs` holds. */
export function mostInSpan(times, spanMs) {
  const countFrom = (start) =>
    times.filter((time) => time >= start && time < start + spanMs).length;
  return Math.max(...times.map(countFrom));
}

/** Wraps work, and keeps the most of it that ran at once under each name. */
export function peakMeter() {
  const active = {};
  const peaks = {};
  async function during(name, work) {
    active[name] = (active[name] ?? 0) + 1;
    peaks[name] = Math.max(peaks[name] ?? 0, active[name]);
    try {
      return await work();
    } finally {
      active[name]--;
    }
  }
  return { peaks, during };
}

/** The most that any completed job of the queue was started. */
export async function mostStarts(queue) {
  return Math.max(...(await queue.getCompleted()).map((job) => job.attemptsStarted));
}
