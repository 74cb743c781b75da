import type { ComponentChildren } from 'preact';
import type { Cluster, Counts, Flag, Page } from '../../api-types.js';
import { ActionButton } from '../actions.js';
import { count, plural } from '../format.js';
import type { Route } from '../route.js';
import { type Filter, Filters, Pager } from './lists.js';
import { SearchBox } from './search-box.js';

const FLAGS: { flag: Flag; label: string; tone?: string }[] = [
  { flag: 'running', label: 'Running', tone: 'busy' },
  { flag: 'failing', label: 'Failing', tone: 'bad' },
  { flag: 'overdue', label: 'Overdue', tone: 'warn' },
  { flag: 'paused', label: 'Paused' },
];

const ABOUT_PAUSING_ALL = {
  title: 'Pause all tasks?',
  detail:
    'Every replica skips their occurrences, and those of stored schedules, until you resume. ' +
    'It does not make up for them. Runs under way go on.',
  yes: 'Pause all',
  isDangerous: true,
};

export type ListProps<List> = List & { readonly route: Route; readonly cluster: Cluster };

type AnyList = ListProps<Page<unknown>>;

interface Props {
  readonly title: string;
  readonly list: AnyList;
  readonly legend: ComponentChildren;
  readonly children: ComponentChildren;
}

/** The search, filters and paging around a table of tasks. */
export function TaskList({ title, list, legend, children }: Props) {
  const { route, cluster, matches, counts } = list;
  const doubt = doubtAbout(counts);
  return (
    <>
      <h1 class="unseen">{title}</h1>
      <div class="toolbar">
        <SearchBox label="Search tasks" search={route.search} />
        <Filters filters={filtersOf(list)} route={route} />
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
            {doubt && <p>{doubt}</p>}
          </div>
        )}
      </section>
    </>
  );
}

function filtersOf({ route, counts, cluster }: AnyList): Filter[] {
  const isComplete = counts.unknown === 0 && cluster.outages.length === 0;
  const tally = (amount: number) => {
    if (isComplete) return count(amount);
    return amount === 0 ? '?' : `${count(amount)}+`;
  };
  const all = counts.all === 0 ? tally(0) : count(counts.all);
  return [
    { label: 'All', to: { ...route, filter: undefined }, tally: all },
    ...FLAGS.map(({ flag, label, tone }) => ({
      label,
      to: { ...route, filter: flag },
      tally: tally(counts[flag]),
      tone: counts[flag] > 0 && tone,
    })),
  ];
}

function doubtAbout({ unknown }: Counts): string | undefined {
  return unknown > 0 ? `The state of ${plural(unknown, 'task')} could not be read.` : undefined;
}

function whyEmpty({ route, counts, cluster }: AnyList): string {
  const isSearch = Boolean(route.search?.trim());
  if (cluster.outages.length > 0) return 'This is not known while the store is down.';
  if (counts.all === 0) {
    return isSearch ? 'No task matches the search.' : 'No live replica declares a task.';
  }
  const task = isSearch ? 'task that matches the search' : 'task';
  const doubt = doubtAbout(counts);
  return doubt
    ? `It is not known whether any ${task} is ${route.filter}. ${doubt}`
    : `No ${task} is ${route.filter}.`;
}
