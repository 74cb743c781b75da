import type { HistoryRow } from '../../api-types.js';
import { duration, moment, plural } from '../format.js';
import { Icon } from './icon.js';
import { describeRun } from './strip.js';

/** Tops for the axis, in each unit of time, whose halves read well too. */
const ROUND_TOPS = [
  [2, 4, 10, 20, 40, 60, 100, 200, 400, 600],
  [1, 2, 4, 6, 10, 20, 30, 40].map((seconds) => seconds * 1000),
  [1, 2, 4, 6, 10, 20, 30, 40].map((minutes) => minutes * 60_000),
  [1, 2, 4, 6, 12, 24].map((hours) => hours * 3_600_000),
].flat();

interface Props {
  readonly history: readonly HistoryRow[];
  readonly now: number;
  readonly zone: string;
}

/** A bar for each run that has ended, in the order in which they started. An abandoned one has no duration to show. */
export function DurationChart({ history, now, zone }: Props) {
  const runs = history
    .filter(isPlotted)
    .toReversed()
    .sort((a, b) => a.startedAt!.localeCompare(b.startedAt!));
  if (runs.length < 2) return null;
  const sorted = runs.flatMap((run) => run.durationMs ?? []).sort((a, b) => a - b);
  const longest = sorted.at(-1) ?? 0;
  const top = ROUND_TOPS.find((round) => round >= longest) ?? longest;
  const countOf = (status: string) => runs.filter((run) => run.status === status).length;
  const summary = [
    `Last ${plural(runs.length, 'run')}`,
    `${countOf('failed')} failed`,
    countOf('abandoned') > 0 && `${countOf('abandoned')} abandoned`,
    sorted.length > 0 && `median ${duration(median(sorted))}`,
    sorted.length > 0 && `longest ${duration(longest)}`,
  ]
    .filter(Boolean)
    .join(' · ');

  return (
    <section class="card">
      <div class="card-head">
        <h2>Duration</h2>
        <small>{summary}</small>
      </div>
      <div class="chart" role="img" aria-label={`The duration of each run. ${summary}`}>
        <div class="scale">
          <span>{duration(top)}</span>
          <span>{duration(top / 2)}</span>
          <span>0</span>
        </div>
        <div class="bars">
          {runs.map((run) => (
            <span key={run.runId} class={`bar ${run.status}`} title={describeRun(run, now, zone)}>
              {run.status === 'failed' && <Icon name="cross" />}
              <i style={{ height: `${((run.durationMs ?? top) / top) * 100}%` }} />
            </span>
          ))}
        </div>
        <div class="span">
          <span>{moment(runs[0]!.startedAt!, now, zone)}</span>
          <span>{moment(runs.at(-1)!.startedAt!, now, zone)}</span>
        </div>
      </div>
    </section>
  );
}

/** A failure that is kept from long ago would pass for a recent one. */
function isPlotted({ durationMs, status, afterGap }: HistoryRow): boolean {
  return !afterGap && (durationMs !== undefined || status === 'abandoned');
}

function median(sorted: number[]): number {
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}
