import type { ComponentChildren } from 'preact';
import type { Cluster } from '../../api-types.js';
import { ActionButton } from '../actions.js';
import { moment } from '../format.js';
import { Icon, type IconName } from './icon.js';

interface Props {
  readonly cluster: Cluster | undefined;
}

interface AlarmProps extends Props {
  readonly problem: string | undefined;
  readonly isShowingData: boolean;
}

/** Why the page cannot be trusted. It stays in sight however far the reader scrolls. */
export function Alarms({ cluster, problem, isShowingData }: AlarmProps) {
  return (
    <div class="alarms" aria-live="polite">
      {problem && (
        <Banner tone="bad" icon="alert" title={problem}>
          {isShowingData && cluster && `What you see is as of ${moment(cluster.now, cluster.now)}.`}
        </Banner>
      )}
      {cluster?.outages.map((outage) => (
        <Banner tone="bad" icon="alert" title={outage}>
          Its tasks do not start until it is back.
        </Banner>
      ))}
    </div>
  );
}

/** What holds for the whole cluster, above every view. */
export function Banners({ cluster }: Props) {
  return (
    <div aria-live="polite">
      {cluster?.isIdle && (
        <Banner tone="bad" icon="alert" title="Nothing is scheduling.">
          No live replica has both its timers on and a task or stored schedule to run.
        </Banner>
      )}
      {cluster?.maintenance && (
        <Banner tone="warn" icon="pause" title="Maintenance mode is on.">
          Only tasks marked <code>evenInMaintenanceMode()</code> run.
        </Banner>
      )}
      {cluster?.paused && (
        <Banner
          tone="warn"
          icon="pause"
          title="All tasks are paused."
          action={<ActionButton action="resume-all" label="Resume all" />}
        >
          Only tasks marked <code>evenWhenPaused()</code> run.
        </Banner>
      )}
    </div>
  );
}

interface BannerProps {
  readonly tone: 'bad' | 'warn' | 'quiet';
  readonly icon: IconName;
  readonly title: string;
  readonly action?: ComponentChildren;
  readonly children?: ComponentChildren;
}

export function Banner({ tone, icon, title, action, children }: BannerProps) {
  return (
    <div class={`banner ${tone}`}>
      <Icon name={icon} />
      <p>
        <strong>{title}</strong> {children}
      </p>
      {action}
    </div>
  );
}
