import { useEffect, useRef, useState } from 'preact/hooks';
import type { Reading, Unavailable } from '../api-types.js';
import { Problem, request } from './api.js';
import { type Route, toQuery } from './route.js';

const POLL_MS = 2000;
/** Longer than the server waits for a silent store, which it then reports itself. */
const SLOW_MS = 7000;

type AnyReading = Reading<Partial<Unavailable> & { readonly zone?: string }>;

export interface Live {
  /** The latest data, and the route that it was read for. */
  readonly shown?: { readonly route: Route; readonly reading: AnyReading };
  /** Why the latest poll failed, or has not been answered yet. */
  readonly problem?: Problem;
  /** Whether updates wait, because the reader has frozen them or has selected some text. */
  readonly isHeld?: boolean;
}

/** Keeps the route's data fresh. A change of `revision` reads it at once, frozen or not. */
export function useLive(route: Route, revision: number, isFrozen: boolean): Live {
  const [live, setLive] = useState<Live>({});
  const frozen = useRef(isFrozen);
  frozen.current = isFrozen;
  const query = toQuery(route);

  useEffect(() => {
    const mustWait = () => frozen.current || getSelection()?.isCollapsed === false;
    const hold = () => setLive((before) => ({ ...before, isHeld: true }));
    let isCurrent = true;

    /** Whoever is shut out no longer sees what was read before. */
    function fail(problem: Problem): void {
      if (!isCurrent) return;
      setLive(({ shown }) => (problem.kind === 'refused' ? { problem } : { shown, problem }));
    }

    async function read(): Promise<AnyReading | undefined> {
      const slow = new Problem('unanswered', 'The server is slow to answer.');
      const timer = setTimeout(fail, SLOW_MS, slow);
      return request<AnyReading>('GET', query)
        .catch((problem: Problem) => void fail(problem))
        .finally(() => clearTimeout(timer));
    }

    async function keepReading(): Promise<void> {
      for (let isFirst = true; isCurrent; isFirst = false) {
        const mayShow = () => isFirst || !mustWait();
        const reading = mayShow() ? await read() : undefined;
        if (!isCurrent) return;
        if (!mayShow()) hold();
        else if (reading) setLive({ shown: { route, reading } });
        await pause(POLL_MS);
        await whenVisible();
      }
    }

    void keepReading();
    return () => void (isCurrent = false);
  }, [query, revision]);

  return live;
}

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

async function whenVisible(): Promise<void> {
  while (document.hidden) {
    await new Promise((wake) =>
      document.addEventListener('visibilitychange', wake, { once: true }),
    );
  }
}
