import { useEffect, useRef, useState } from 'preact/hooks';
import type { Counts, Reading } from '../api-types.js';
import { request } from './api.js';
import { type Route, toQuery } from './route.js';

const POLL_MS = 2000;
/** Each poll counts more of a long list, so polls come faster until all of it is counted. */
const COUNTING_POLL_MS = 200;

type AnyReading = Reading<{ readonly counts?: Counts }>;

export interface Live {
  /** The latest data, and the route that it was read for. */
  readonly shown?: { readonly route: Route; readonly reading: AnyReading };
  /** Why the latest poll failed. */
  readonly problem?: string;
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
    let isCurrent = true;

    async function read(): Promise<Live> {
      try {
        return { shown: { route, reading: await request<AnyReading>('GET', query) } };
      } catch (error) {
        return { problem: (error as Error).message };
      }
    }

    async function keepReading(): Promise<void> {
      for (let isFirst = true; isCurrent; isFirst = false) {
        const result = isFirst || !mustWait() ? await read() : undefined;
        if (!isCurrent) return;
        if (result && (isFirst || !mustWait())) setLive(({ shown }) => ({ shown, ...result }));
        else setLive((before) => ({ ...before, isHeld: true }));
        await pause(result?.shown?.reading.counts?.isPartial ? COUNTING_POLL_MS : POLL_MS);
        await whenVisible();
      }
    }

    void keepReading();
    return () => void (isCurrent = false);
  }, [query, revision]);

  return live;
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

async function whenVisible(): Promise<void> {
  while (document.hidden) {
    await new Promise((wake) =>
      document.addEventListener('visibilitychange', wake, { once: true }),
    );
  }
}
