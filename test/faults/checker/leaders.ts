import { describeOverlap, isOverlapWrong, overlaps } from './exclusion.js';
import type { Evidence } from './index.js';
import { gapsIn } from './spans.js';

export const LEADER = 'leader';

/** Each candidate asks for the lock this often. */
const ELECTION_MS = 1000;

/** A term is a run that lasts until its signal aborts, whether or not the method has returned. */
export function ledTogether({ runs, fleet }: Evidence) {
  return overlaps(runs.filter(({ key }) => key === LEADER))
    .filter((pair) => isOverlapWrong(fleet, pair))
    .map(describeOverlap);
}

export function leftLeaderless({ fleet, workload }: Evidence) {
  if (!workload.locks.includes(LEADER)) return [];
  const longestMs = ELECTION_MS + fleet.slackMs;
  return fleet.schedulers.flatMap(({ pid, at, exitAt, unwell }) =>
    gapsIn([...fleet.holdsOn(LEADER), ...unwell], at, Math.min(exitAt, fleet.endAt))
      .filter(({ from, to }) => to - from > longestMs)
      .map(
        ({ from, to }) => `nobody led from ${from} for ${to - from} ms, although pid ${pid} could`,
      ),
  );
}
