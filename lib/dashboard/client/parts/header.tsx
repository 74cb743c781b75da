import type { Cluster } from '../../api-types.js';
import { href, type Route } from '../route.js';
import { Icon } from './icon.js';

const TABS = [
  { view: 'tasks', label: 'Tasks' },
  { view: 'timeline', label: 'Next 24 hours' },
  { view: 'handlers', label: 'Stored schedules' },
  { view: 'replicas', label: 'Replicas' },
  { view: 'policies', label: 'Queue policies' },
  { view: 'limits', label: 'Limits' },
  { view: 'outbox', label: 'Outbox' },
] as const;

/** The tab of each view that has none of its own. */
const PARENTS: Partial<Record<Route['view'], Route['view']>> = {
  task: 'tasks',
  schedules: 'handlers',
  schedule: 'handlers',
  line: 'limits',
};

const UPDATES = {
  live: { label: 'Live', hint: 'Freeze the page' },
  held: { label: 'Held', hint: 'Updates wait while text is selected' },
  frozen: { label: 'Frozen', hint: 'Update live again' },
  stale: { label: 'Retrying', hint: 'The last update failed' },
};

interface Props {
  readonly route: Route;
  readonly cluster: Cluster | undefined;
  readonly hasOutbox: boolean | undefined;
  readonly updates: keyof typeof UPDATES;
  onToggle(): void;
}

export function Header({ route, cluster, hasOutbox, updates, onToggle }: Props) {
  const current = PARENTS[route.view] ?? route.view;
  // The list and the timeline show the same tasks, so a search holds for both.
  const kept = (view: Route['view']) =>
    showsTasks(view) && showsTasks(route.view)
      ? { search: route.search, filter: route.filter }
      : {};
  return (
    <header class="masthead">
      <span class="brand">
        <Icon name="clock" />
        Scheduling
      </span>
      <nav aria-label="Views">
        {TABS.filter(({ view }) => view !== 'outbox' || hasOutbox).map(({ view, label }) => (
          <a href={href({ view, ...kept(view) })} aria-current={view === current && 'page'}>
            {label}
          </a>
        ))}
      </nav>
      <span class="origin" title="Namespace and store">
        {cluster && `${cluster.namespace} · ${cluster.store}`}
      </span>
      <button
        type="button"
        class={`updates ${updates}`}
        title={UPDATES[updates].hint}
        onClick={onToggle}
      >
        {UPDATES[updates].label}
      </button>
    </header>
  );
}

function showsTasks(view: Route['view']): boolean {
  return view === 'tasks' || view === 'timeline';
}
