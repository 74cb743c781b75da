import type { RunMark } from '../../api-types.js';
import { count, duration, moment } from '../format.js';
import { LOOKS, statusOf } from './status.js';

const IN_LEGEND = [
  'succeeded',
  'failed',
  'abandoned',
  'running',
  'interrupted',
  'skipped',
  'missed',
] as const;

/** Recent runs, oldest on the left. `marks` come newest first. */
export function Strip({ marks, now }: { marks: readonly RunMark[] | null; now: number }) {
  if (!marks) return <small>Not known</small>;
  return (
    <span class="strip" role="img" aria-label={summarize(marks)}>
      {marks.toReversed().map((mark) => (
        <i class={`mark ${mark.status}`} title={describeRun(mark, now)} />
      ))}
    </span>
  );
}

export function StripLegend() {
  return (
    <span class="legend" aria-hidden="true">
      {IN_LEGEND.map((status) => (
        <span>
          <i class={`mark ${status}`} />
          {LOOKS[status].label}
        </span>
      ))}
    </span>
  );
}

export function describeRun(run: RunMark, now: number, zone?: string): string {
  const times = (run.count ?? 1) > 1 ? ` ${count(run.count!)} times` : '';
  const took = run.durationMs === undefined ? '' : ` in ${duration(run.durationMs)}`;
  return `${LOOKS[statusOf(run)].label}${times}${took} · ${moment(run.scheduledAt, now, zone)}`;
}

function summarize(marks: readonly RunMark[]): string {
  const parts = IN_LEGEND.flatMap((status) => {
    const alike = marks.filter((mark) => mark.status === status);
    const total = alike.reduce((sum, mark) => sum + (mark.count ?? 1), 0);
    return total > 0 ? `${count(total)} ${status}` : [];
  });
  return parts.join(', ') || 'None';
}
