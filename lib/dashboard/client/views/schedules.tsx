import type { ScheduleState, SchedulesView } from '../../api-types.js';
import { Banner } from '../parts/banners.js';
import { type Filter, Filters, HeadRow, NameLink, Step } from '../parts/lists.js';
import { PageHead } from '../parts/page-head.js';
import { SearchBox } from '../parts/search-box.js';
import { TaskButtons } from '../parts/task-buttons.js';
import { LatestRun, NextRun, ScheduleInWords } from '../parts/task-facts.js';
import type { ListProps } from '../parts/task-list.js';
import { tallyOf } from './handlers.js';

type Props = ListProps<SchedulesView>;

const ORDERS: Record<string, string> = {
  all: 'In the order of their ids.',
  failing:
    'An occurrence has failed, died, been missed or met an overlap, and no run has succeeded since.',
  late: 'Due for over a minute, and no replica has taken them up. These are the oldest.',
};

export function Schedules(list: Props) {
  const { handler, rows, next, route, cluster } = list;
  // The late ones are found by their time, and cannot be searched by id.
  const clears = route.filter === 'late' ? { filter: undefined } : {};
  return (
    <>
      <PageHead title={handler.name} about="Stored schedules" />
      {!handler.isScheduled && (
        <Banner tone="warn" icon="alert" title="No live replica runs these schedules.">
          They wait for one that has this handler and its timers on.
        </Banner>
      )}
      <div class="toolbar">
        <SearchBox label="Find by id, or its beginning" search={route.search} clears={clears} />
        <Filters filters={filtersOf(list)} route={route} />
      </div>
      <section class="card">
        {rows.length === 0 ? (
          <p class="empty">{whyEmpty(list)}</p>
        ) : (
          <table class="tasks schedules">
            <HeadRow columns={['Id', 'Schedule', 'Latest run', 'Next run']} hasActions />
            <tbody>
              {rows.map((schedule) => (
                <Row key={schedule.id} schedule={schedule} now={cluster.now} />
              ))}
            </tbody>
          </table>
        )}
        <div class="card-foot">
          {ORDERS[route.filter ?? 'all']}
          {(next || route.after) && (
            <nav class="pager" aria-label="Pages">
              <Step
                to={route.after ? { ...route, after: undefined } : undefined}
                label="First page"
                icon="first"
              />
              <Step
                to={next ? { ...route, after: next } : undefined}
                label="Next page"
                icon="forward"
              />
            </nav>
          )}
        </div>
      </section>
    </>
  );
}

function Row({ schedule, now }: { schedule: ScheduleState; now: number }) {
  const { handler, id } = schedule;
  return (
    <tr>
      <th scope="row">
        <NameLink name={id} to={{ view: 'schedule', handler, id }} />
      </th>
      <td>
        <ScheduleInWords {...schedule} expression={schedule.cron} />
      </td>
      <td>
        <LatestRun task={schedule} now={now} />
      </td>
      <td>
        <NextRun task={schedule} now={now} />
      </td>
      <td>
        <TaskButtons task={schedule} isCompact />
      </td>
    </tr>
  );
}

/** The counts are of the whole handler, so a filter leads to all that it counts. */
function filtersOf({ handler, route }: Props): Filter[] {
  const { failing, late } = handler;
  const to = (filter?: string) => ({ ...route, filter, search: undefined });
  return [
    { label: 'All', to: to(), tally: tallyOf(handler, 'all') },
    {
      label: 'Failing',
      to: to('failing'),
      tally: tallyOf(handler, 'failing'),
      tone: Boolean(failing) && 'bad',
    },
    {
      label: 'Late',
      to: to('late'),
      tally: tallyOf(handler, 'late'),
      tone: Boolean(late) && 'warn',
    },
  ];
}

function whyEmpty({ route: { filter, search, after }, next }: Props): string {
  if (next) return 'There is none on this page. The next may have more.';
  if (after) return 'There are no more.';
  const schedule = filter ? `${filter} schedule` : 'schedule';
  if (search && filter !== 'late') {
    return `No ${schedule} has an id that begins with that. Capitals count.`;
  }
  return `This handler has no ${schedule}.`;
}
