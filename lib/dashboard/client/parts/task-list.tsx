import type { ComponentChildren } from 'preact';
import type { Cluster, Flag, Page } from '../../api-types.js';
import { ActionButton } from '../actions.js';
import { count } from '../format.js';
import { href, type Route } from '../route.js';
import { Icon } from './icon.js';
import { SearchBox } from './search-box.js';

const FILTERS = [
  { key: 'all', label: 'All', tone: '' },
  { key: 'running', label: 'Running', tone: 'busy' },
  { key: 'failing', label: 'Failing', tone: 'bad' },
  { key: 'overdue', label: 'Overdue', tone: 'warn' },
  { key: 'paused', label: 'Paused', tone: '' },
] as const;

const ABOUT_PAUSING_ALL = {
  title: 'Pause all tasks?',
  detail:
    'Every replica skips their occurrences until you resume, and does not make up for them. ' +
    'Runs under way go on.',
  yes: 'Pause all',
  isDangerous: true,
};

export type ListProps<List> = List & { readonly route: Route; readonly cluster: Cluster };

interface Props {
  readonly title: string;
  readonly list: ListProps<Page<unknown>>;
  readonly legend: ComponentChildren;
  readonly children: ComponentChildren;
}

/** The search, filters and paging around a table of tasks. */
export function TaskList({ title, list, legend, children }: Props) {
  const { route, cluster, matches } = list;
  return (
    <>
      <h1 class="unseen">{title}</h1>
      <div class="toolbar">
        <SearchBox search={route.search} />
        <Filters {...list} />
        {!cluster.paused && (
          <ActionButton
            action="pause-all"
            label="Pause all"
            icon="pause"
            question={ABOUT_PAUSING_ALL}
          />
        )}
      </div>
      <section class="card">
        {matches > 0 ? children : <p class="empty">{whyEmpty(list)}</p>}
        {matches > 0 && (
          <div class="card-foot">
            {legend}
            <Pager {...list} />
          </div>
        )}
      </section>
    </>
  );
}

export function TaskLink({ name }: { name: string }) {
  return (
    <a class="line name" href={href({ view: 'task', task: name })} title={name}>
      {name}
    </a>
  );
}

function Filters({ route, counts, cluster }: ListProps<Page<unknown>>) {
  const tally = (key: Flag | 'all') => {
    if (key === 'all') return count(counts.all);
    if (cluster.outages.length > 0) return '?';
    return count(counts[key]) + (counts.isPartial ? '+' : '');
  };
  return (
    <nav class="filters" aria-label="Filter by state">
      {FILTERS.map(({ key, label, tone }) => (
        <a
          href={href({ ...route, filter: key === 'all' ? undefined : key, page: undefined })}
          aria-current={key === (route.filter ?? 'all')}
        >
          {label} <b class={counts[key] > 0 ? tone : ''}>{tally(key)}</b>
        </a>
      ))}
    </nav>
  );
}

function Pager({ route, page, pageSize, matches }: ListProps<Page<unknown>>) {
  const pages = Math.ceil(matches / pageSize);
  const step = (to: number, label: string, icon: 'back' | 'forward') => {
    const exists = to >= 1 && to <= pages;
    const go = () => exists && location.assign(href({ ...route, page: String(to) }));
    return (
      <button
        type="button"
        class="icon-only"
        aria-label={label}
        aria-disabled={!exists}
        onClick={go}
      >
        <Icon name={icon} />
      </button>
    );
  };
  const [first, last] = [(page - 1) * pageSize + 1, Math.min(page * pageSize, matches)];
  return (
    <nav class="pager" aria-label="Pages">
      <span aria-live="polite">{`${count(first)}–${count(last)} of ${count(matches)}`}</span>
      {pages > 1 && step(page - 1, 'Previous page', 'back')}
      {pages > 1 && step(page + 1, 'Next page', 'forward')}
    </nav>
  );
}

function whyEmpty({ route, counts, cluster }: ListProps<Page<unknown>>): string {
  if (counts.all === 0) {
    return route.search?.trim() ? 'No task matches the search.' : 'This app defines no tasks.';
  }
  if (cluster.outages.length > 0) {
    return 'The state of the tasks is unknown while the store is down.';
  }
  return counts.isPartial ? 'Still counting…' : `No task is ${route.filter}.`;
}
