import type { RunMark, Standing } from '../../api-types.js';
import { Icon, type IconName } from './icon.js';

interface Look {
  readonly label: string;
  readonly icon: IconName;
  readonly tone: 'good' | 'bad' | 'warn' | 'busy' | 'quiet';
}

/** Each status has a word and a shape of its own, so that none depends on colour. */
export const LOOKS = {
  running: { label: 'Running', icon: 'running', tone: 'busy' },
  interrupted: { label: 'Interrupted', icon: 'pause', tone: 'warn' },
  succeeded: { label: 'Succeeded', icon: 'check', tone: 'good' },
  failed: { label: 'Failed', icon: 'failed', tone: 'bad' },
  abandoned: { label: 'Abandoned', icon: 'alert', tone: 'bad' },
  failing: { label: 'Failing', icon: 'alert', tone: 'bad' },
  late: { label: 'Late', icon: 'clock', tone: 'warn' },
  givenUp: { label: 'Given up', icon: 'alert', tone: 'bad' },
  replaced: { label: 'Replaced', icon: 'skipped', tone: 'quiet' },
  queued: { label: 'Queued', icon: 'clock', tone: 'busy' },
  skipped: { label: 'Skipped', icon: 'skipped', tone: 'quiet' },
  missed: { label: 'Missed', icon: 'missed', tone: 'warn' },
  rescheduled: { label: 'Rescheduled', icon: 'clock', tone: 'quiet' },
  overdue: { label: 'Overdue', icon: 'clock', tone: 'warn' },
  paused: { label: 'Paused', icon: 'pause', tone: 'quiet' },
  maintenance: { label: 'Maintenance', icon: 'pause', tone: 'quiet' },
  stopped: { label: 'Stopped', icon: 'skipped', tone: 'quiet' },
  environment: { label: 'Other environment', icon: 'skipped', tone: 'quiet' },
  'no-scheduler': { label: 'No replica runs it', icon: 'alert', tone: 'warn' },
  scheduled: { label: 'Scheduled', icon: 'check', tone: 'good' },
  waiting: { label: 'Waiting', icon: 'clock', tone: 'busy' },
  finished: { label: 'Finished', icon: 'check', tone: 'good' },
  cancelled: { label: 'Cancelled', icon: 'skipped', tone: 'quiet' },
  scheduling: { label: 'Scheduling', icon: 'check', tone: 'good' },
  idle: { label: 'Nothing to schedule', icon: 'ring', tone: 'quiet' },
  silent: { label: 'Not answering', icon: 'alert', tone: 'warn' },
  'timers-off': { label: 'Timers off', icon: 'ring', tone: 'quiet' },
  unknown: { label: 'Unknown', icon: 'unknown', tone: 'quiet' },
  new: { label: 'No runs yet', icon: 'ring', tone: 'quiet' },
} satisfies Record<RunMark['status'], Look> & Record<string, Look>;

type StatusName = keyof typeof LOOKS;

/** The most telling word for a row of the history. */
export function statusOf({ status, reason, givenUp }: RunMark): StatusName {
  if (givenUp) return 'givenUp';
  return reason === 'replaced' ? reason : status;
}

export function Status({ is }: { is: StatusName }) {
  const { label, icon, tone } = LOOKS[is];
  return (
    <span class={`status ${tone}`}>
      <Icon name={icon} />
      {label}
    </span>
  );
}

/** Why its next occurrence would not run, or is not known to. */
export function waitsBecause(task: Standing): StatusName | undefined {
  if (task.storeError) return 'unknown';
  if (task.paused) return 'paused';
  return task.inMaintenance ? 'maintenance' : (task.unscheduled ?? undefined);
}
