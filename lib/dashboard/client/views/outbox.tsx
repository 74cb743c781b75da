import type { OutboxView, Reading } from '../../api-types.js';
import { count, duration, legible } from '../format.js';
import { HeadRow } from '../parts/lists.js';
import { PageHead } from '../parts/page-head.js';

export function Outbox({ backlog }: Reading<OutboxView>) {
  return (
    <>
      <PageHead
        title="Outbox"
        about="Dispatches that are committed and have yet to reach their queue. Those that were refused for good are set aside, until the CLI's outbox command retries or discards them."
      />
      <section class="card">
        {backlog.length === 0 && <p class="empty">Nothing waits.</p>}
        {backlog.length > 0 && (
          <table class="plain">
            <HeadRow columns={['Target', 'Waiting', 'Longest wait', 'Set aside']} />
            <tbody>
              {backlog.map(({ target, waiting, longestWaitMs, setAside }) => (
                <tr key={target}>
                  <th scope="row" class="name">
                    {legible(target)}
                  </th>
                  <td data-label="Waiting">{count(waiting)}</td>
                  <td data-label="Longest wait">{waiting > 0 ? duration(longestWaitMs) : '–'}</td>
                  <td data-label="Set aside">{count(setAside)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </section>
    </>
  );
}
