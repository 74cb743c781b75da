import type { JobPolicyRow, PoliciesView } from '../../api-types.js';
import { count, duration } from '../format.js';

const MODES = {
  unique: { label: 'Unique', collapsed: 'dropped' },
  'unique-until-processing': { label: 'Unique until processing', collapsed: 'dropped' },
  debounce: { label: 'Debounce', collapsed: 'superseded' },
  'without-overlapping': { label: 'Without overlapping', collapsed: undefined },
};

export function Policies({ policies }: PoliciesView) {
  return (
    <>
      <div class="page-head">
        <div>
          <h1>Queue policies</h1>
          <p>Collapsed dispatches are those that a policy kept from running, across the cluster.</p>
        </div>
      </div>
      <section class="card">
        {!policies && <p class="empty">The counts cannot be read while the store is down.</p>}
        {policies?.length === 0 && (
          <p class="empty">
            No processor or method has <code>@ShouldBeUnique</code>, <code>@DebounceFor</code> or{' '}
            <code>@WithoutOverlapping</code>.
          </p>
        )}
        {policies && policies.length > 0 && (
          <table class="policies">
            <thead>
              <tr>
                <th>Queue or method</th>
                <th>Job</th>
                <th>Policy</th>
                <th>Terms</th>
                <th>Collapsed</th>
              </tr>
            </thead>
            <tbody>
              {policies.map((policy) => (
                <Policy policy={policy} />
              ))}
            </tbody>
          </table>
        )}
      </section>
    </>
  );
}

function Policy({ policy }: { policy: JobPolicyRow }) {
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
