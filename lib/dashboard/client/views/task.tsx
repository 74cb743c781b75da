import type { Reading, TaskView } from '../../api-types.js';
import { moment } from '../format.js';
import { Backfills } from '../parts/backfills.js';
import { DurationChart } from '../parts/duration-chart.js';
import { History } from '../parts/history-table.js';
import { PageHead } from '../parts/page-head.js';
import { waitsBecause } from '../parts/status.js';
import { TaskButtons } from '../parts/task-buttons.js';
import { Fact, LatestRun, NextRun, OverdueBanner, ScheduleInWords } from '../parts/task-facts.js';

export function Task({ task, nextRuns, history, canBackfill, cluster }: Reading<TaskView>) {
  const { now } = cluster;
  const isWaiting = waitsBecause(task) !== undefined;
  // "Next run" shows the first of them, unless it has something else to say.
  const later = isWaiting || task.queuedAt ? nextRuns.slice(0, 2) : nextRuns.slice(1);
  return (
    <>
      <PageHead title={task.name} about={task.description}>
        <TaskButtons task={task} />
      </PageHead>
      <OverdueBanner noun="task" task={task} now={now} />
      <dl class="card facts">
        <Fact term="Schedule">
          <ScheduleInWords {...task} />
        </Fact>
        <Fact term="Latest run">
          <LatestRun task={task} now={now} />
        </Fact>
        <Fact term="Next run">
          <NextRun task={task} now={now} />
        </Fact>
        <Fact term={isWaiting ? 'On its calendar' : 'After that'}>
          {later.map((at) => (
            <span class="line">{moment(at, now)}</span>
          ))}
        </Fact>
      </dl>
      {canBackfill && !task.storeError && <Backfills task={task} now={now} />}
      <DurationChart history={history} now={now} />
      <History history={history} task={task} now={now} />
    </>
  );
}
