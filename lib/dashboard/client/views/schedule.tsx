import type { ScheduleState, ScheduleView } from '../../api-types.js';
import { asJson, count, legible, moment } from '../format.js';
import { DurationChart } from '../parts/duration-chart.js';
import { History } from '../parts/history-table.js';
import { PageHead } from '../parts/page-head.js';
import { TaskButtons } from '../parts/task-buttons.js';
import { Fact, LatestRun, NextRun, ScheduleInWords } from '../parts/task-facts.js';
import type { ListProps } from '../parts/task-list.js';
import { Trouble } from '../parts/trouble.js';
import { href } from '../route.js';

export function Schedule(view: ListProps<ScheduleView>) {
  const { schedule, route } = view;
  const { handler, id = '' } = route;
  const head = (
    <PageHead
      title={legible(id)}
      about={
        <>
          A stored schedule of <a href={href({ view: 'schedules', handler })}>{handler}</a>
        </>
      }
    >
      {schedule && <TaskButtons task={schedule} />}
    </PageHead>
  );
  if (!schedule) {
    return (
      <>
        {head}
        <p class="card empty">There is no schedule with this id.</p>
      </>
    );
  }

  const shown = { ...view, task: schedule, now: view.cluster.now };
  const isFiltered = route.filter !== undefined;
  return (
    <>
      {head}
      <Trouble noun="schedule" {...shown} />
      <dl class="card facts">
        <Fact term="Schedule">
          <ScheduleInWords {...schedule} expression={schedule.cron ?? schedule.rrule} />
        </Fact>
        <Fact term="Latest run">
          <LatestRun {...shown} />
        </Fact>
        <Fact term="Next run">
          <NextRun {...shown} />
        </Fact>
        <Fact term="Runs on schedule">
          <Bounds schedule={schedule} now={shown.now} />
        </Fact>
      </dl>
      {schedule.data !== null && (
        <section class="card">
          <div class="card-head">
            <h2>Data</h2>
          </div>
          <pre class="data" tabIndex={0}>
            {asJson(schedule.data)}
          </pre>
        </section>
      )}
      {!isFiltered && <DurationChart {...shown} />}
      <History {...shown} isFiltered={isFiltered} />
    </>
  );
}

function Bounds({ schedule, now }: { schedule: ScheduleState; now: number }) {
  const { runs, limit, startAt, endAt, except, timezone } = schedule;
  return (
    <>
      <span class="line">{limit === null ? count(runs) : `${count(runs)} of ${count(limit)}`}</span>
      {startAt && <small class="line">From {moment(startAt, now, timezone)}</small>}
      {endAt && <small class="line">Until {moment(endAt, now, timezone)}</small>}
      {except && <small class="line">Not on {except.join(', ')}</small>}
    </>
  );
}
