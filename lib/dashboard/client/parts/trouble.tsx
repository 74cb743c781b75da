import type { HistoryView, Standing } from '../../api-types.js';
import { moment, plural, relative } from '../format.js';
import { href, type Route } from '../route.js';
import { Banner } from './banners.js';

interface Props extends HistoryView {
  readonly task: Standing;
  readonly noun: 'task' | 'schedule';
  readonly route: Route;
  readonly now: number;
}

/** For the top of a page: whether it is overdue, and the way to its failures, however far down they are. */
export function Trouble({ task: { overdueSince }, noun, failures, route, now, zone }: Props) {
  const [latest] = failures;
  const link = route.filter ? (
    <a href={href({ ...route, filter: undefined })}>Show the whole history</a>
  ) : (
    <a href={href({ ...route, filter: 'failed' })}>Show only failures</a>
  );
  return (
    <>
      {overdueSince && (
        <Banner tone="warn" icon="clock" title={`This ${noun} is overdue.`}>
          It has not succeeded since it fell due {relative(overdueSince, now)}, at{' '}
          {moment(overdueSince, now, zone)}.
        </Banner>
      )}
      {(latest || route.filter) && (
        <Banner
          tone="quiet"
          icon="failed"
          title={`${plural(failures.length, 'failure')} on record.`}
        >
          {latest && `The latest was ${relative(latest.startedAt ?? latest.scheduledAt, now)}. `}
          {link}
        </Banner>
      )}
    </>
  );
}
