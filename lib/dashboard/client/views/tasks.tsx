import type { TasksView } from '../../api-types.js';
import { HeadRow, TaskLink } from '../parts/lists.js';
import { Strip, StripLegend } from '../parts/strip.js';
import { TaskButtons } from '../parts/task-buttons.js';
import { LatestRun, NextRun, ScheduleInWords } from '../parts/task-facts.js';
import { type ListProps, TaskList } from '../parts/task-list.js';

export function Tasks(list: ListProps<TasksView>) {
  const { now } = list.cluster;
  return (
    <TaskList title="Tasks" list={list} legend={<StripLegend />}>
      <table class="tasks">
        <HeadRow
          columns={['Task', 'Schedule', 'Latest run', 'Next run', 'Recent runs']}
          hasActions
        />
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
                <ScheduleInWords {...task} />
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
