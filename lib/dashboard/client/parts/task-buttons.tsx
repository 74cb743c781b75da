import type { ScheduleState, TaskState } from '../../api-types.js';
import { ActionButton } from '../actions.js';
import { duration, legible } from '../format.js';
import type { Question } from './confirm-dialog.js';

export type Subject = TaskState | ScheduleState;

type Holder = Pick<NonNullable<TaskState['holder']>, 'runId' | 'host' | 'pid' | 'ageMs'>;

/** Pause and run always carry words: as icons, "resume" and "run" are too easy to mix up. */
export function TaskButtons({ task, isCompact }: { task: Subject; isCompact?: boolean }) {
  const { holder, pausedByName } = task;
  const { suffix, title, target } = addressOf(task);
  return (
    <div class="buttons">
      {holder && (
        <ReleaseButton task={task} holder={holder} look={isCompact ? 'icon-only' : undefined} />
      )}
      {'handler' in task && !isCompact && (
        <ActionButton
          action="delete-stored"
          {...target}
          label="Delete"
          question={aboutDeleting(title)}
        />
      )}
      <ActionButton
        action={`${pausedByName ? 'resume' : 'pause'}${suffix}`}
        {...target}
        label={pausedByName ? 'Resume' : 'Pause'}
        look={isCompact ? 'small' : undefined}
      />
      <ActionButton
        action={`run${suffix}`}
        {...target}
        label="Run now"
        look={isCompact ? 'small' : 'primary'}
        question={isCompact || isWaitingTimer(task) ? aboutRunning(task, title) : undefined}
      />
    </div>
  );
}

interface ReleaseProps {
  readonly task: Subject;
  readonly holder: Holder;
  readonly look?: 'icon-only' | 'small' | undefined;
  readonly subject?: string;
}

export function ReleaseButton({ task, holder, look, subject }: ReleaseProps) {
  const { suffix, title, target } = addressOf(task);
  const others = task.holders.length > 1 ? ' Its other runs go on.' : '';
  const question = {
    title: `Release the lock of ${title}?`,
    detail:
      `A run on ${holder.host} (pid ${holder.pid}) has held it for ${duration(holder.ageMs)}. ` +
      `That run is told to stop, but if it ignores its signal, the next one will run beside it.` +
      others,
    yes: 'Release lock',
    isDangerous: true,
  };
  return (
    <ActionButton
      action={`release${suffix}`}
      {...target}
      subject={subject ?? target.subject}
      run={holder.runId}
      label="Release lock"
      icon="unlock"
      {...{ look, question }}
    />
  );
}

/** How actions and questions name it. */
function addressOf(task: Subject) {
  if ('name' in task) {
    return {
      suffix: '',
      title: task.name,
      target: { task: task.name, subject: task.name },
    } as const;
  }
  const { handler, id } = task;
  const title = `${handler} for “${legible(id)}”`;
  return { suffix: '-stored', title, target: { handler, id, subject: legible(id) } } as const;
}

function isWaitingTimer(task: Subject): boolean {
  return 'at' in task && task.at !== null && task.nextRunAt !== null;
}

// A live list can shift under the pointer, so there the reader checks which one it is.
function aboutRunning(task: Subject, title: string): Question {
  const detail = isWaitingTimer(task)
    ? 'This is an extra run: the timer still fires at its own time. To prevent that, delete it afterwards.'
    : 'It runs even if it is paused, but not beside a run that holds its lock.';
  return { title: `Run ${title} now?`, detail, yes: 'Run now' };
}

function aboutDeleting(title: string): Question {
  return {
    title: `Delete ${title}?`,
    detail: 'Its schedule, data and history go, and only the app can set it again.',
    yes: 'Delete',
    isDangerous: true,
  };
}
