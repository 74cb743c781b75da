import type { HandlerState, HandlersView } from '../../api-types.js';
import { count } from '../format.js';
import { HeadRow, NameLink, Pager } from '../parts/lists.js';
import { PageHead } from '../parts/page-head.js';
import { Status } from '../parts/status.js';
import type { ListProps } from '../parts/task-list.js';
import { href } from '../route.js';

export function Handlers(list: ListProps<HandlersView>) {
  return (
    <>
      <PageHead
        title="Stored schedules"
        about="Choose a handler to find a schedule by its id. One is failing until a run succeeds, and late while no replica takes it up."
      />
      <section class="card">
        {list.matches === 0 ? (
          <p class="empty">
            {list.hasIndex
              ? 'No schedule has been stored, and no live replica has an @OnSchedule method.'
              : `The ${list.cluster.store} store has no index, so it holds no stored schedules.`}
          </p>
        ) : (
          <>
            <table class="plain handlers">
              <HeadRow columns={['Handler', 'State', 'Schedules', 'Failing', 'Late']} />
              <tbody>
                {list.rows.map((handler) => (
                  <Handler key={handler.name} handler={handler} />
                ))}
              </tbody>
            </table>
            <div class="card-foot">
              <Pager {...list} />
            </div>
          </>
        )}
      </section>
    </>
  );
}

export function tallyOf(handler: HandlerState, kind: 'all' | 'failing' | 'late'): string {
  const amount = handler[kind];
  if (amount === null) return '?';
  return `${handler.isApproximate && amount > 0 ? '~' : ''}${count(amount)}`;
}

function Handler({ handler }: { handler: HandlerState }) {
  const to = { view: 'schedules', handler: handler.name } as const;
  const trouble = (filter: 'failing' | 'late', tone: string) =>
    handler[filter] === 0 ? (
      '0'
    ) : (
      <a class="line tally" href={href({ ...to, filter })}>
        <span class={`tag ${tone}`}>
          {tallyOf(handler, filter)} {filter}
        </span>
      </a>
    );
  return (
    <tr>
      <th scope="row">
        <NameLink name={handler.name} to={to} />
      </th>
      <td data-label="State">
        <Status is={handler.isScheduled ? 'scheduled' : 'no-scheduler'} />
      </td>
      <td data-label="Schedules">{tallyOf(handler, 'all')}</td>
      <td data-label="Failing">{trouble('failing', 'bad')}</td>
      <td data-label="Late">{trouble('late', 'warn')}</td>
    </tr>
  );
}
