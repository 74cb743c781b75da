import type { ComponentChildren } from 'preact';
import type { Reading, TaskView } from '../../api-types.js';
import { moment, relative } from '../format.js';
import { Banner } from '../parts/banners.js';
import { DurationChart } from '../parts/duration-chart.js';
import { HistoryTable } from '../parts/history-table.js';
import { TaskButtons } from '../parts/task-buttons.js';
import { LatestRun, NextRun, Schedule } from '../parts/task-facts.js';

export function Task({ task, nextRuns, history, cluster: { now } }: Reading<TaskView>) {
  const { overdueSince } = task;
  return (
    <>
      <div class="page-head">
        <div>
          <h1>{task.name}</h1>
          {task.description && <p>{task.description}</p>}
        </div>
        <TaskButtons key={task.name} task={task} />
      </div>
      {overdueSince && (
        <Banner tone="warn" icon="clock" title="This task is overdue.">
          It has not succeeded since it fell due {relative(overdueSince, now)}, at{' '}
          {moment(overdueSince, now)}.
        </Banner>
      )}
      <dl class="card facts">
        <Fact term="Schedule">
          <Schedule task={task} />
        </Fact>
        <Fact term="Latest run">
          <LatestRun task={task} now={now} />
        </Fact>
        <Fact term="Next run">
          <NextRun task={task} now={now} />
        </Fact>
        <Fact term="After that">
          {nextRuns.slice(1).map((at) => (
            <span class="line">{moment(at, now)}</span>
          ))}
        </Fact>
      </dl>
      <DurationChart history={history} now={now} />
      <section class="card">
        <div class="card-head">
          <h2>History</h2>
          <small>Newest first</small>
        </div>
        {history.length > 0 ? (
          <HistoryTable history={history} now={now} />
        ) : (
          <p class="empty">{task.storeError ?? 'This task has not run yet.'}</p>
        )}
      </section>
    </>
  );
}

function Fact({ term, children }: { term: string; children: ComponentChildren }) {
  return (
    <div>
      <dt>{term}</dt>
      <dd>{children}</dd>
    </div>
  );
}
