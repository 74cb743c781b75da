/**
 * Counts, for each task, what the replicas reported. A run that never reported its end lasted
 * until its replica was killed.
 */
export function tally(reports) {
  const names = new Set(reports.flatMap(({ name }) => name ?? []));
  return Object.fromEntries([...names].sort().map((name) => [name, tallyOf(name, reports)]));
}

function tallyOf(name, reports) {
  const own = reports.filter((report) => report.name === name);
  const starts = own.filter(({ type }) => type === 'TaskStarted').sort((a, b) => a.at - b.at);
  const ends = starts.map((start) => endOf(start, reports));
  const overlapping = starts.filter(({ at }, index) =>
    ends.slice(0, index).some((end) => end > at),
  );
  return {
    occurrences: countOccurrences(own),
    runs: starts.length,
    skipped: countOccurrences(own) - countOccurrences(starts),
    duplicates: starts.length - countOccurrences(starts),
    overlaps: overlapping.length,
  };
}

function countOccurrences(reports) {
  return new Set(reports.map(({ scheduledAt }) => scheduledAt)).size;
}

function endOf(start, reports) {
  const end = reports.find(({ runId, type }) => runId === start.runId && type !== 'TaskStarted');
  if (end) return start.at + end.durationMs;
  const kill = reports.find(({ type, replica }) => type === 'Killed' && replica === start.replica);
  return kill?.at ?? Infinity;
}
