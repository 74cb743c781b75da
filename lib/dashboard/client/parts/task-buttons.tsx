import type { ScheduleState, TaskState } from '../../api-types.js';
import { ActionButton } from '../actions.js';
import { duration, legible } from '../format.js';
import type { Question } from './confirm-dialog.js';

type Holder = Pick<NonNullable<TaskState['holder']>, 'runId' | 'host' | 'pid' | 'ageMs'>;

/** Pause and run always carry words: as icons, "resume" and "run" are too easy to mix up. */
export function TaskButtons({ task, isCompact }: { task: TaskState; isCompact?: boolean }) {
  const { name, holder, pausedByName } = task;
  return (
    <div class="buttons">
      {holder && (
        <ReleaseButton task={task} holder={holder} look={isCompact ? 'icon-only' : undefined} />
      )}
      <ActionButton
        action={pausedByName ? 'resume' : 'pause'}
        task={name}
        label={pausedByName ? 'Resume' : 'Pause'}
        look={isCompact ? 'small' : undefined}
      />
      <ActionButton
        action="run"
        task={name}
        label="Run now"
        look={isCompact ? 'small' : 'primary'}
        question={isCompact ? aboutRunning(name) : undefined}
      />
    </div>
  );
}

export function ScheduleButtons(props: { schedule: ScheduleState; isCompact?: boolean }) {
  const { handler, id, pausedByName } = props.schedule;
  const target = { handler, id, subject: legible(id) };
  const title = `${handler} for “${legible(id)}”`;
  return (
    <div class="buttons">
      {!props.isCompact && (
        <ActionButton
          action="delete-stored"
          {...target}
          label="Delete"
          question={aboutDeleting(title)}
        />
      )}
      <ActionButton
        action={pausedByName ? 'resume-stored' : 'pause-stored'}
        {...target}
        label={pausedByName ? 'Resume' : 'Pause'}
        look={props.isCompact ? 'small' : undefined}
      />
      <ActionButton
        action="run-stored"
        {...target}
        label="Run now"
        look={props.isCompact ? 'small' : 'primary'}
        question={props.isCompact ? aboutRunning(title) : undefined}
      />
    </div>
  );
}

interface ReleaseProps {
  readonly task: TaskState;
  readonly holder: Holder;
  readonly look?: 'icon-only' | 'small' | undefined;
  readonly subject?: string;
}

export function ReleaseButton({ task, holder, look, subject }: ReleaseProps) {
  const others = task.holders.length > 1 ? ' Its other runs go on.' : '';
  const question = {
    title: `Release the lock of ${task.name}?`,
    detail:
      `A run on ${holder.host} (pid ${holder.pid}) has held it for ${duration(holder.ageMs)}. ` +
      `That run is told to stop, but if it ignores its signal, the next one will run beside it.` +
      others,
    yes: 'Release lock',
    isDangerous: true,
  };
  return (
    <ActionButton
      action="release"
      task={task.name}
      run={holder.runId}
      label="Release lock"
      icon="unlock"
      {...{ look, subject, question }}
    />
  );
}

// A live list can shift under the pointer, so there the reader checks which one it is.
function aboutRunning(title: string): Question {
  return {
    title: `Run ${title} now?`,
    detail: 'It runs even if it is paused, but not beside a run that holds its lock.',
    yes: 'Run now',
  };
}

function aboutDeleting(title: string): Question {
  return {
    title: `Delete ${title}?`,
    detail: 'Its schedule, data and history go, and only the app can set it again.',
    yes: 'Delete',
    isDangerous: true,
  };
}
