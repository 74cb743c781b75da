import type { LimitsView, QueueLines } from '../../api-types.js';
import { legible, plural } from '../format.js';
import { LineTable } from '../parts/line-table.js';
import { Step } from '../parts/lists.js';
import { PageHead } from '../parts/page-head.js';
import { SearchBox } from '../parts/search-box.js';
import type { ListProps } from '../parts/task-list.js';
import { href, type Route } from '../route.js';

export function Limits({ queues, route, cluster: { now } }: ListProps<LimitsView>) {
  return (
    <>
      <PageHead title="Limits" about="The jobs that wait under a policy, longest line first." />
      {queues.length === 0 ? (
        <p class="card empty">
          This app registers no queue whose jobs can wait in a line. To see a worker’s queue here,
          import <code>BullModule.registerQueue()</code> for it.
        </p>
      ) : (
        <div class="toolbar">
          <SearchBox label="Find by id, such as a customer’s" search={route.search} />
        </div>
      )}
      {queues.map((queue) => (
        <Queue key={queue.name} {...{ queue, route, now }} />
      ))}
    </>
  );
}

function Queue({ queue, route, now }: { queue: QueueLines; route: Route; now: number }) {
  const { name, backlog, rows, next } = queue;
  const isLaterPage = route.queue === name && route.after !== undefined;
  return (
    <section class="card">
      <div class="card-head">
        <h2>{name}</h2>
        <small>{plural(backlog, 'job')} due and not running</small>
      </div>
      {rows.length > 0 && <LineTable queue={name} rows={rows} now={now} />}
      {rows.length === 0 && <NoRows queue={name} id={route.search?.trim()} {...{ isLaterPage }} />}
      {(next || isLaterPage) && (
        <div class="card-foot">
          <nav class="pager" aria-label={`Pages of ${name}`}>
            <Step
              to={isLaterPage ? { view: 'limits' } : undefined}
              label="First page"
              icon="first"
            />
            <Step
              to={next ? { view: 'limits', queue: name, after: next } : undefined}
              label="Next page"
              icon="forward"
            />
          </nav>
        </div>
      )}
    </section>
  );
}

function NoRows(props: { queue: string; id: string | undefined; isLaterPage: boolean }) {
  const { queue, id, isLaterPage } = props;
  if (!id) {
    return <p class="empty">{isLaterPage ? 'There are no more.' : 'No job is in a line.'}</p>;
  }
  return (
    <p class="empty prose">
      No line has this id. It must be whole, and capitals count. You can still{' '}
      <a href={href({ view: 'line', queue, id })}>pause or purge “{legible(id)}”</a>.
    </p>
  );
}
