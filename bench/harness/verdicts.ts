import type { Metric, Sample, Target } from './scenario.js';
import { median } from './statistics.js';

/** One contestant's rounds in one case. */
export interface Entry {
  readonly name: string;
  readonly isOurs: boolean;
  readonly samples: Sample[];
  /** Why it stopped, if it crashed or hung. */
  error?: string;
}

export interface CaseResult {
  readonly name: string;
  readonly metrics: readonly Metric[];
  readonly entries: readonly Entry[];
}

export interface Standing {
  readonly entry: Entry;
  readonly median: number;
}

/** How we did on one target or limit. Work left undone meets neither. */
export interface Verdict {
  readonly metric: Metric;
  readonly ours: Standing | undefined;
  readonly isMet: boolean;
  readonly target?: Target;
  readonly peer?: Standing | undefined;
  /** How many peers gave no figure, and so could not be the best one. */
  readonly absentPeers?: number;
  /** Above 1 we are ahead, whichever way the metric points. */
  readonly ratio?: number;
}

/** A peer this many times behind another cannot be the best one. */
const HOPELESS = 2;

export function valuesOf({ samples }: Entry, { key }: Metric): number[] {
  return samples.map(({ values }) => values[key]!).filter(Number.isFinite);
}

/** Whether no process failed, and our side did all of its work. */
export function isSound({ entries }: CaseResult): boolean {
  return entries.every((entry) => (entry.isOurs ? didTheWork(entry) : !entry.error));
}

function didTheWork({ samples, error }: Entry): boolean {
  return !error && samples.every(({ faults }) => !faults?.length);
}

export function verdictsOf({ metrics, entries }: CaseResult): Verdict[] {
  const ourEntries = entries.filter(({ isOurs }) => isOurs);
  const isValid = ourEntries.every(didTheWork);
  return metrics.flatMap((metric) => {
    const ours = bestOf(ourEntries, metric);
    const verdicts: Verdict[] = (metric.targets ?? []).map((target) => {
      const peers = peersFor(target, entries);
      const peer = bestOf(peers, metric);
      const absentPeers = peers.filter((one) => valuesOf(one, metric).length === 0).length;
      const ratio = advantage(metric, ours, peer);
      const isMet = isValid && ratio >= target.ratio;
      return { metric, ours, target, peer, absentPeers, ratio, isMet };
    });
    if (metric.limit === undefined) return verdicts;
    return [...verdicts, { metric, ours, isMet: isValid && isWithinLimit(metric, ours) }];
  });
}

/** Whether a peer is so far behind another, on every target, that more rounds change nothing. */
export function isOutclassed(entry: Entry, { metrics, entries }: CaseResult): boolean {
  if (entry.isOurs) return false;
  const gaps = metrics.flatMap((metric) =>
    (metric.targets ?? [])
      .map((target) => peersFor(target, entries))
      .filter((peers) => peers.includes(entry))
      .map((peers) => advantage(metric, bestOf(peers, metric), bestOf([entry], metric))),
  );
  return gaps.length > 0 && gaps.every((gap) => gap > HOPELESS);
}

function peersFor({ against }: Target, entries: readonly Entry[]): Entry[] {
  return entries.filter(({ isOurs, name }) => !isOurs && (against ?? name) === name);
}

function bestOf(entries: readonly Entry[], metric: Metric): Standing | undefined {
  const ascending = entries
    .map((entry) => ({ entry, median: median(valuesOf(entry, metric)) }))
    .filter((standing) => Number.isFinite(standing.median))
    .sort((a, b) => a.median - b.median);
  return ascending.at(metric.better === 'lower' ? 0 : -1);
}

/** How many times better `one` is than `other`. */
function ratioOf({ better }: Metric, one: number, other: number): number {
  return better === 'higher' ? one / other : other / one;
}

function advantage(metric: Metric, one?: Standing, other?: Standing): number {
  return one && other ? ratioOf(metric, one.median, other.median) : NaN;
}

function isWithinLimit({ better, limit }: Metric, ours?: Standing): boolean {
  if (!ours) return false;
  return better === 'higher' ? ours.median >= limit! : ours.median <= limit!;
}
