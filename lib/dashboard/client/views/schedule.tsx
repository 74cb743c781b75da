import type { ScheduleState, ScheduleView } from '../../api-types.js';
import { asJson, count, legible, moment } from '../format.js';
import { DurationChart } from '../parts/duration-chart.js';
import { History } from '../parts/history-table.js';
import { PageHead } from '../parts/page-head.js';
import { ScheduleButtons } from '../parts/task-buttons.js';
import { Fact, LatestRun, NextRun, OverdueBanner, ScheduleInWords } from '../parts/task-facts.js';
import type { ListProps } from '../parts/task-list.js';
import { href } from '../route.js';

export function Schedule({ schedule, history, route, cluster: { now } }: ListProps<ScheduleView>) {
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
      {schedule && <ScheduleButtons schedule={schedule} />}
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

  return (
    <>
      {head}
      <OverdueBanner noun="schedule" task={schedule} now={now} />
      <dl class="card facts">
        <Fact term="Schedule">
          <ScheduleInWords {...schedule} expression={schedule.cron} />
        </Fact>
        <Fact term="Latest run">
          <LatestRun task={schedule} now={now} />
        </Fact>
        <Fact term="Next run">
          <NextRun task={schedule} now={now} />
        </Fact>
        <Fact term="Runs on schedule">
          <Bounds schedule={schedule} now={now} />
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
      <DurationChart history={history} now={now} />
      <History history={history} now={now} />
    </>
  );
}

function Bounds({ schedule, now }: { schedule: ScheduleState; now: number }) {
  const { runs, limit, startAt, endAt } = schedule;
  return (
    <>
      <span class="line">{limit === null ? count(runs) : `${count(runs)} of ${count(limit)}`}</span>
      {startAt && <small class="line">From {moment(startAt, now)}</small>}
      {endAt && <small class="line">Until {moment(endAt, now)}</small>}
    </>
  );
}
