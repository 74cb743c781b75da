import type { Reading, ReplicaState, ReplicasView } from '../../api-types.js';
import { count, elapsed, moment, plural, relative } from '../format.js';
import { HeadRow, NameLink, TaskLink } from '../parts/lists.js';
import { PageHead } from '../parts/page-head.js';
import { Status } from '../parts/status.js';

interface Props {
  readonly replica: ReplicaState;
  readonly now: number;
}

export function Replicas({ replicas, cluster: { now } }: Reading<ReplicasView>) {
  const differing = replicas.filter(({ disagreements }) => disagreements.length > 0);
  return (
    <>
      <PageHead
        title="Replicas"
        about="The live processes that share this store and namespace. One that dies stops answering, and is dropped after 15 seconds."
      />
      <section class="card">
        <table class="plain replicas">
          <HeadRow columns={['Host', 'State', 'Alive for', 'Declares', 'Running']} />
          <tbody>
            {replicas.map((replica) => (
              <Replica key={replica.id} replica={replica} now={now} />
            ))}
          </tbody>
        </table>
      </section>
      <section class="card">
        <div class="card-head">
          <h2>Disagreements</h2>
          {differing.length === 0 && <small>There are none.</small>}
        </div>
        {differing.map((replica) => (
          <Disagreements key={replica.id} replica={replica} />
        ))}
      </section>
    </>
  );
}

function Replica({ replica, now }: Props) {
  const { host, pid, isSelf, role, status, environment, startedAt, seenAt, taskCount, handlers } =
    replica;
  return (
    <tr>
      <th scope="row">
        <span class="name">{host}</span>
        <small class="lines">
          pid {pid}
          {isSelf && ' · served this page'}
        </small>
      </th>
      <td data-label="State">
        <Status is={status} />
        <small class="lines">
          {role === 'crontab' ? `${environment}, from the crontab` : environment}
        </small>
        {replica.leads.length > 0 && <small class="lines">Leads {replica.leads.join(', ')}</small>}
      </td>
      <td data-label="Alive for">
        {elapsed(startedAt, now)}
        <small class="lines">since {moment(startedAt, now)}</small>
        <small class="lines">seen {relative(Math.min(Date.parse(seenAt), now), now)}</small>
      </td>
      <td data-label="Declares">
        {plural(taskCount, 'task')}
        {handlers.length > 0 && <small class="lines">Handles {handlers.join(', ')}</small>}
      </td>
      <td data-label="Running">
        <Runs replica={replica} now={now} />
      </td>
    </tr>
  );
}

function Runs({ replica: { running, runningCount, activeJobs }, now }: Props) {
  if (runningCount + activeJobs === 0) return <small>Nothing</small>;
  return (
    <ul class="runs">
      {running.map(({ name, id, runId, startedAt }) => (
        <li key={runId}>
          {id === undefined ? (
            <TaskLink name={name} />
          ) : (
            <NameLink name={`${name}/${id}`} to={{ view: 'schedule', handler: name, id }} />
          )}
          <small>{elapsed(startedAt, now)}</small>
        </li>
      ))}
      {runningCount > running.length && <li>and {count(runningCount - running.length)} more</li>}
      {activeJobs > 0 && <li>{plural(activeJobs, 'queue job')}</li>}
    </ul>
  );
}

function Disagreements({ replica: { host, pid, disagreements } }: Pick<Props, 'replica'>) {
  return (
    <div class="disagreements">
      <h3>
        {host} <small>pid {pid}</small>
      </h3>
      <ul>
        {disagreements.map(({ message }) => (
          <li>{message}</li>
        ))}
      </ul>
    </div>
  );
}
