import type { JobPolicyRow, PoliciesView, Reading } from '../../api-types.js';
import { count, duration, moment } from '../format.js';
import { HeadRow } from '../parts/lists.js';
import { PageHead } from '../parts/page-head.js';

const MODES = {
  unique: { label: 'Unique', collapsed: 'dropped' },
  'unique-until-processing': { label: 'Unique until processing', collapsed: 'dropped' },
  debounce: { label: 'Debounce', collapsed: 'superseded' },
  'without-overlapping': { label: 'Without overlapping', collapsed: undefined },
};

export function Policies({ policies, cluster: { now } }: Reading<PoliciesView>) {
  return (
    <>
      <PageHead
        title="Queue policies"
        about="Collapsed dispatches are those that a policy kept from running. They are counted across the cluster, and a deploy does not reset them."
      />
      <section class="card">
        {policies.length === 0 && (
          <p class="empty">
            No processor or method of a live replica has <code>@ShouldBeUnique</code>,{' '}
            <code>@DebounceFor</code> or <code>@WithoutOverlapping</code>.
          </p>
        )}
        {policies.length > 0 && (
          <table class="plain policies">
            <HeadRow columns={['Queue or method', 'Job', 'Policy', 'Terms', 'Collapsed']} />
            <tbody>
              {policies.map((policy) => (
                <Policy policy={policy} now={now} />
              ))}
            </tbody>
          </table>
        )}
      </section>
    </>
  );
}

function Policy({ policy, now }: { policy: JobPolicyRow; now: number }) {
  const { label, collapsed } = MODES[policy.mode];
  return (
    <tr>
      <th scope="row" class="name">
        {policy.queue ?? policy.method}
      </th>
      <td data-label="Job">
        {policy.job ?? <small>{policy.queue === null ? 'Every call' : 'Every job'}</small>}
      </td>
      <td data-label="Policy">{label}</td>
      <td data-label="Terms">{termsOf(policy) || '–'}</td>
      <td data-label="Collapsed">
        {collapsed && <b>{count(policy.collapsed)}</b>}{' '}
        <small>{collapsed ?? 'Drops nothing'}</small>
        {policy.collapsed > 0 && (
          <small class="lines">
            since {policy.collapsedSince ? moment(policy.collapsedSince, now) : 'an unknown time'}
          </small>
        )}
      </td>
    </tr>
  );
}

function termsOf({ waitMs, maxWaitMs, uniqueForMs, expiresAtMs, via }: JobPolicyRow): string {
  const terms = [
    waitMs !== null && `waits ${duration(waitMs)}`,
    maxWaitMs !== null && `${duration(maxWaitMs)} at most`,
    uniqueForMs !== null && `for up to ${duration(uniqueForMs)}`,
    expiresAtMs !== null && `lock expires after ${duration(expiresAtMs)}`,
    via !== null && `via ${via}`,
  ];
  return terms.filter(Boolean).join(', ');
}
