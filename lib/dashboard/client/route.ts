import { useEffect, useState } from 'preact/hooks';

const TASK_FILTERS = ['running', 'failing', 'overdue', 'paused'];
const LONGEST_SEARCH = 200;

/** What each view takes from the address, and the filters that it knows. */
const VIEWS = {
  tasks: { takes: ['search', 'page'], filters: TASK_FILTERS },
  timeline: { takes: ['search', 'page'], filters: TASK_FILTERS },
  task: { takes: ['task'], filters: ['failed'] },
  handlers: { takes: ['page'], filters: [] },
  schedules: { takes: ['handler', 'search', 'after'], filters: ['failing', 'late'] },
  schedule: { takes: ['handler', 'id'], filters: ['failed'] },
  replicas: { takes: [], filters: [] },
  policies: { takes: [], filters: [] },
  limits: { takes: ['search', 'queue', 'after'], filters: [] },
  line: { takes: ['queue', 'id'], filters: [] },
  outbox: { takes: [], filters: [] },
} satisfies Record<string, { takes: string[]; filters: string[] }>;

/** Where the reader is. It lives in the URL's fragment, and doubles as the query for the data. */
export interface Route {
  readonly view: keyof typeof VIEWS;
  readonly task?: string;
  readonly handler?: string;
  readonly queue?: string;
  readonly id?: string;
  readonly search?: string;
  readonly filter?: string;
  readonly page?: string;
  readonly after?: string;
}

export function toQuery(parameters: object): string {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
}

export function href(route: Route): string {
  return `#${toQuery(route)}`;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = () => setRoute(currentRoute());
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}

/** An address may have been typed or cut short, so what makes no sense in it is left out. */
export function currentRoute(): Route {
  const address = new URLSearchParams(location.hash.slice(1));
  const oneOf = (known: string[], parameter: string) =>
    known.find((name) => name === address.get(parameter)?.trim().toLowerCase());
  const view = (oneOf(Object.keys(VIEWS), 'view') ?? 'tasks') as Route['view'];
  const { takes, filters } = VIEWS[view];
  const taken = Object.fromEntries(takes.map((name) => [name, address.get(name) ?? undefined]));
  const search = taken.search?.slice(0, LONGEST_SEARCH);
  return { view, ...taken, search, filter: oneOf(filters, 'filter') };
}

/** Differs from one screen to the next, but not between the pages or filters of a list. */
export function screenOf({ view, task, handler, id }: Route): string {
  return toQuery({ view, task, handler, id });
}
