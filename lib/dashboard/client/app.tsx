import type { ComponentType } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Actions } from './actions.js';
import { moment, ZONE } from './format.js';
import { Banners } from './parts/banners.js';
import { Header } from './parts/header.js';
import { type Route, useRoute } from './route.js';
import { useLive } from './use-live.js';
import { Policies } from './views/policies.js';
import { Task } from './views/task.js';
import { Tasks } from './views/tasks.js';
import { Timeline } from './views/timeline.js';

const SCREENS = {
  tasks: { title: 'Tasks', View: Tasks },
  timeline: { title: 'Next 24 hours', View: Timeline },
  task: { title: 'Task', View: Task },
  policies: { title: 'Queue policies', View: Policies },
};

export function App() {
  const route = useRoute();
  const [revision, setRevision] = useState(0);
  const [isFrozen, setFrozen] = useState(false);
  const { shown, problem, isHeld } = useLive(route, revision, isFrozen);
  const refresh = () => setRevision((before) => before + 1);
  const toggleFrozen = () => {
    setFrozen(!isFrozen);
    if (isFrozen) refresh();
  };

  // The last screen stays until the next has loaded, which spares the reader a blank flash.
  const isAnother = shown !== undefined && screenOf(shown.route) !== screenOf(route);
  const visible = isAnother && problem ? undefined : shown;
  const cluster = shown?.reading.cluster;
  const main = useArrival(visible?.route);
  const View = visible && (SCREENS[visible.route.view].View as ComponentType<object>);
  const updates = isFrozen ? 'frozen' : problem ? 'stale' : isHeld ? 'held' : 'live';

  return (
    <Actions onDone={refresh}>
      <Header route={route} cluster={cluster} updates={updates} onToggle={toggleFrozen} />
      <main ref={main} tabIndex={-1}>
        <Banners cluster={cluster} problem={problem} isShowingData={visible !== undefined} />
        {View && <View {...visible.reading} {...{ route: visible.route }} />}
        {!View && !problem && <p class="empty">Loading…</p>}
      </main>
      {cluster && (
        <footer>
          As of {moment(cluster.now, cluster.now)} on the store’s clock. Times are in {ZONE}.
        </footer>
      )}
    </Actions>
  );
}

function screenOf({ view, task = '' }: Route): string {
  return `${view} ${task}`;
}

/** Does for a new screen what a browser does for a new page: title, scroll position and focus. */
function useArrival(route: Route | undefined) {
  const main = useRef<HTMLElement>(null);
  const hasArrivedBefore = useRef(false);
  useEffect(() => {
    if (!route) return;
    document.title = `${route.task ?? SCREENS[route.view].title} · Scheduling`;
    if (hasArrivedBefore.current) {
      scrollTo(0, 0);
      if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
    }
    hasArrivedBefore.current = true;
  }, [route && screenOf(route)]);
  return main;
}
