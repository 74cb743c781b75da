/**
 * Counts, for each task, what the replicas reported. A run that never reported its end lasted
 * until its replica was killed. A run that was resumed counts as one.
 */
export function tally(reports) {
  const names = new Set(reports.flatMap(({ name }) => name ?? []));
  return Object.fromEntries([...names].sort().map((name) => [name, tallyOf(name, reports)]));
}

function tallyOf(name, reports) {
  const own = reports.filter((report) => report.name === name);
  const starts = own.filter(({ type }) => type === 'TaskStarted').sort((a, b) => a.at - b.at);
  const runs = starts.filter(({ resumed }) => !resumed);
  const ends = starts.map((start) => endOf(start, reports));
  const overlapping = starts.filter(({ at }, index) =>
    ends.slice(0, index).some((end) => end > at),
  );
  return {
    occurrences: countOccurrences(own),
    runs: runs.length,
    resumed: starts.length - runs.length,
    skipped: countOccurrences(own) - countOccurrences(starts),
    duplicates: runs.length - countOccurrences(runs),
    overlaps: overlapping.length,
  };
}

function countOccurrences(reports) {
  return new Set(reports.map(({ scheduledAt }) => scheduledAt)).size;
}

function endOf(start, reports) {
  const end = reports.find(
    ({ type, runId, replica }) =>
      type !== 'TaskStarted' && runId === start.runId && replica === start.replica,
  );
  if (end) return start.at + end.durationMs;
  const kill = reports.find(({ type, replica }) => type === 'Killed' && replica === start.replica);
  return kill?.at ?? Infinity;
}
