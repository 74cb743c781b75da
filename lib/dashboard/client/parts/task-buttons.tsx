import type { TaskState } from '../../api-types.js';
import { ActionButton } from '../actions.js';
import { duration } from '../format.js';
import type { Question } from './confirm-dialog.js';

/** Pause and run always carry words: as icons, "resume" and "run" are too easy to mix up. */
export function TaskButtons({ task, isCompact }: { task: TaskState; isCompact?: boolean }) {
  const { name, holder, pausedByName } = task;
  return (
    <div class="buttons">
      {holder && (
        <ActionButton
          action="release"
          task={name}
          run={holder.runId}
          label="Release lock"
          icon="unlock"
          look={isCompact ? 'icon-only' : undefined}
          question={aboutReleasing(name, holder)}
        />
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

// A live list can shift under the pointer, so there the reader checks which task it is.
function aboutRunning(name: string): Question {
  return {
    title: `Run ${name} now?`,
    detail: 'It runs even if it is paused, but not beside a run that holds its lock.',
    yes: 'Run now',
  };
}

function aboutReleasing(name: string, holder: NonNullable<TaskState['holder']>): Question {
  return {
    title: `Release the lock of ${name}?`,
    detail:
      `A run on ${holder.host} (pid ${holder.pid}) has held it for ${duration(holder.ageMs)}. ` +
      `That run is told to stop, but if it ignores its signal, the next one will run beside it.`,
    yes: 'Release lock',
    isDangerous: true,
  };
}
