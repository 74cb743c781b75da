import { useRef, useState } from 'preact/hooks';
import type {
  BackfillPlan,
  BackfillRow,
  Reading,
  TaskState,
  Unavailable,
} from '../../api-types.js';
import { ActionButton, usePerform, WorkButton } from '../actions.js';
import { request } from '../api.js';
import { count, plural, timestamp } from '../format.js';
import { toQuery } from '../route.js';
import type { Question } from './confirm-dialog.js';
import { LOOKS, Status, waitsBecause } from './status.js';

interface Props {
  readonly task: TaskState;
}

/** The progress of the task's backfills, and the form that starts another. */
export function Backfills({ task }: Props) {
  const unfinished = task.backfills.filter(isUnfinished).length;
  return (
    <section class="card backfills">
      {task.backfills.length > 0 && (
        <div class="card-head">
          <h2>Backfills</h2>
          {unfinished > 0 && (
            <ActionButton
              action="cancel-backfill"
              task={task.name}
              label={unfinished > 1 ? 'Cancel backfills' : 'Cancel backfill'}
              look="small"
              question={aboutCancelling(task.name)}
            />
          )}
        </div>
      )}
      {task.backfills.map((backfill) => (
        <Progress key={backfill.id} backfill={backfill} task={task} />
      ))}
      <details>
        <summary>Start a backfill</summary>
        <Form task={task} />
      </details>
    </section>
  );
}

function Progress({ backfill, task }: Props & { backfill: BackfillRow }) {
  const { status, from, to, total, done, failed, skipped } = backfill;
  const obstacle = isUnfinished(backfill) && waitsBecause(task);
  const tally = [
    `${count(done)} of ${count(total)} done`,
    failed > 0 && `${count(failed)} failed`,
    skipped > 0 && `${count(skipped)} skipped`,
    obstacle && `held up (${LOOKS[obstacle].label.toLowerCase()})`,
  ];
  return (
    <div class="backfill">
      <Status is={status} />
      <span>
        {timestamp(from, task.timezone)} to {timestamp(to, task.timezone)}
      </span>
      <progress value={done} max={total} aria-label="Occurrences done" />
      <span class={failed > 0 ? 'status bad' : undefined}>{tally.filter(Boolean).join(', ')}</span>
    </div>
  );
}

function Form({ task }: Props) {
  const perform = usePerform();
  const form = useRef<HTMLFormElement>(null);
  const [mistake, setMistake] = useState<string>();

  // The reader confirms the occurrences that the dates were read as, and exactly those are sent.
  async function start(): Promise<void> {
    setMistake(undefined);
    if (!form.current!.reportValidity()) return;
    const typed = Object.fromEntries(new FormData(form.current!));
    const plan = await readPlan(task.name, typed).catch(({ message }: Error) =>
      setMistake(message),
    );
    if (!plan) return;
    const action = { action: 'backfill', task: task.name, from: plan.from, to: plan.to } as const;
    if (await perform(action, aboutStarting(task, plan))) form.current?.reset();
  }

  return (
    <form ref={form}>
      <label>
        From
        <input name="from" required maxLength={200} placeholder="3 days ago" autocomplete="off" />
      </label>
      <label>
        To
        <input name="to" maxLength={200} placeholder="now" autocomplete="off" />
      </label>
      <WorkButton type="submit" label="Review" work={start} />
      <small>
        Runs each occurrence of a past range, both ends included. Write a date such as 2027-03-01
        14:30, 1 March 2027 or yesterday. Like every time on this page, it is in {task.timezone}.
      </small>
      <p class="mistake" role="alert">
        {mistake}
      </p>
    </form>
  );
}

async function readPlan(task: string, range: object): Promise<BackfillPlan> {
  const query = toQuery({ view: 'backfill-plan', task, ...range });
  const plan = await request<Reading<BackfillPlan | Unavailable>>('GET', query);
  if ('isUnavailable' in plan) throw new Error(plan.cluster.outages.join(' '));
  return plan;
}

function isUnfinished({ status }: BackfillRow): boolean {
  return status === 'waiting' || status === 'running';
}

function aboutStarting({ name, timezone }: TaskState, { from, to, total }: BackfillPlan): Question {
  const range = total > 1 ? `From ${timestamp(from, timezone)} to` : 'That of';
  return {
    title: `Run ${plural(total, 'past occurrence')} of ${name}?`,
    detail: `${range} ${timestamp(to, timezone)}, in ${timezone}. One that has run before runs again.`,
    yes: 'Start backfill',
  };
}

function aboutCancelling(name: string): Question {
  return {
    title: `Cancel the backfills of ${name}?`,
    detail: 'No more of their occurrences start. A run under way goes on.',
    yes: 'Stop backfilling',
    isDangerous: true,
  };
}
