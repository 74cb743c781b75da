import type { TaskView } from '../../api-types.js';
import { moment } from '../format.js';
import { Backfills } from '../parts/backfills.js';
import { DurationChart } from '../parts/duration-chart.js';
import { History } from '../parts/history-table.js';
import { PageHead } from '../parts/page-head.js';
import { waitsBecause } from '../parts/status.js';
import { TaskButtons } from '../parts/task-buttons.js';
import { Fact, LatestRun, NextRun, ScheduleInWords } from '../parts/task-facts.js';
import type { ListProps } from '../parts/task-list.js';
import { Trouble } from '../parts/trouble.js';

export function Task(view: ListProps<TaskView>) {
  const { task, nextRuns, canBackfill, route, zone } = view;
  const shown = { ...view, now: view.cluster.now };
  const isFiltered = route.filter !== undefined;
  const isWaiting = waitsBecause(task) !== undefined;
  // "Next run" shows the first of them, unless it has something else to say.
  const later =
    isWaiting || task.queuedAt || task.lateSince ? nextRuns.slice(0, 2) : nextRuns.slice(1);
  return (
    <>
      <PageHead title={task.name} about={task.description}>
        <TaskButtons task={task} />
      </PageHead>
      <Trouble noun="task" {...shown} />
      <dl class="card facts">
        <Fact term="Schedule">
          <ScheduleInWords {...task} />
        </Fact>
        <Fact term="Latest run">
          <LatestRun {...shown} />
        </Fact>
        <Fact term="Next run">
          <NextRun {...shown} />
        </Fact>
        <Fact term={isWaiting ? 'On its calendar' : 'After that'}>
          {later.map((at) => (
            <span class="line">{moment(at, shown.now, zone)}</span>
          ))}
        </Fact>
      </dl>
      {canBackfill && !isFiltered && <Backfills task={task} />}
      {!isFiltered && <DurationChart {...shown} />}
      <History {...shown} isFiltered={isFiltered} />
    </>
  );
}
