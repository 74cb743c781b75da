import type { TasksView } from '../../api-types.js';
import { Strip, StripLegend } from '../parts/strip.js';
import { TaskButtons } from '../parts/task-buttons.js';
import { LatestRun, NextRun, Schedule } from '../parts/task-facts.js';
import { type ListProps, TaskLink, TaskList } from '../parts/task-list.js';

export function Tasks(list: ListProps<TasksView>) {
  const { now } = list.cluster;
  return (
    <TaskList title="Tasks" list={list} legend={<StripLegend />}>
      <table class="tasks">
        <thead>
          <tr>
            <th>Task</th>
            <th>Schedule</th>
            <th>Latest run</th>
            <th>Next run</th>
            <th>Recent runs</th>
            <th>
              <span class="unseen">Actions</span>
            </th>
          </tr>
        </thead>
        <tbody>
          {list.rows.map((task) => (
            <tr key={task.name}>
              <th scope="row">
                <TaskLink name={task.name} />
                {task.description && (
                  <small class="line" title={task.description}>
                    {task.description}
                  </small>
                )}
              </th>
              <td>
                <Schedule task={task} />
              </td>
              <td>
                <LatestRun task={task} now={now} />
              </td>
              <td>
                <NextRun task={task} now={now} />
              </td>
              <td>
                <Strip marks={task.recent} now={now} />
              </td>
              <td>
                <TaskButtons task={task} isCompact />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </TaskList>
  );
}
