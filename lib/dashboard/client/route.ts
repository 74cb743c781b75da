import { useEffect, useState } from 'preact/hooks';

const VIEWS = ['tasks', 'timeline', 'task', 'policies'] as const;

/** Where the reader is. It lives in the URL's fragment, and doubles as the query for the data. */
export interface Route {
  readonly view: (typeof VIEWS)[number];
  readonly task?: string;
  readonly search?: string;
  readonly filter?: string;
  readonly page?: string;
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

export function currentRoute(): Route {
  const { view, task, search, filter, page } = Object.fromEntries(
    new URLSearchParams(location.hash.slice(1)),
  );
  return { view: VIEWS.find((known) => known === view) ?? 'tasks', task, search, filter, page };
}
