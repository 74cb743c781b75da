import type { ComponentType } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Actions } from './actions.js';
import { legible, moment, ZONE } from './format.js';
import { Alarms, Banners } from './parts/banners.js';
import { Header } from './parts/header.js';
import { type Route, screenOf, toQuery, useRoute } from './route.js';
import { type Live, useLive } from './use-live.js';
import { Handlers } from './views/handlers.js';
import { Limits } from './views/limits.js';
import { Line } from './views/line.js';
import { Outbox } from './views/outbox.js';
import { Policies } from './views/policies.js';
import { Replicas } from './views/replicas.js';
import { Schedule } from './views/schedule.js';
import { Schedules } from './views/schedules.js';
import { Task } from './views/task.js';
import { Tasks } from './views/tasks.js';
import { Timeline } from './views/timeline.js';

const SCREENS = {
  tasks: { title: 'Tasks', View: Tasks },
  timeline: { title: 'Next 24 hours', View: Timeline },
  task: { title: 'Task', View: Task },
  handlers: { title: 'Stored schedules', View: Handlers },
  schedules: { title: 'Stored schedules', View: Schedules },
  schedule: { title: 'Stored schedule', View: Schedule },
  replicas: { title: 'Replicas', View: Replicas },
  policies: { title: 'Queue policies', View: Policies },
  limits: { title: 'Limits', View: Limits },
  line: { title: 'Line', View: Line },
  outbox: { title: 'Outbox', View: Outbox },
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
  const isAnother = shown !== undefined && toQuery(shown.route) !== toQuery(route);
  const visible = isAnother && problem ? undefined : shown;
  const cluster = shown?.reading.cluster;
  const zone = visible?.reading.zone ?? ZONE;
  const main = useArrival(visible?.route);
  const isRefused = problem?.kind === 'refused';
  const updates = isFrozen ? 'frozen' : isHeld ? 'held' : problem ? 'stale' : 'live';

  return (
    <Actions screen={isRefused ? 'refused' : screenOf(route)} onDone={refresh}>
      <Header
        hasOutbox={shown?.reading.hasOutbox}
        route={route}
        cluster={cluster}
        updates={updates}
        onToggle={toggleFrozen}
      />
      <main ref={main} tabIndex={-1}>
        <Alarms
          cluster={cluster}
          problem={isRefused ? undefined : problem?.message}
          isShowingData={visible !== undefined}
        />
        <Banners cluster={cluster} />
        {visible && <Screen key={screenOf(visible.route)} {...visible} />}
        {isRefused && <Refused reason={problem.message} />}
        {!visible && !problem && <p class="empty">Loading…</p>}
      </main>
      {cluster && (
        <footer>
          As of {moment(cluster.now, cluster.now, zone)} on the store’s clock. Times are in {zone}.
        </footer>
      )}
    </Actions>
  );
}

function Screen({ route, reading }: NonNullable<Live['shown']>) {
  if (reading.isUnavailable) {
    return (
      <section class="card empty">
        <h1>{titleOf(route)}</h1>
        <p>This is not known while the store is down.</p>
      </section>
    );
  }
  const View = SCREENS[route.view].View as ComponentType<object>;
  return <View {...reading} {...{ route }} />;
}

function Refused({ reason }: { reason: string }) {
  return (
    <section class="card empty" role="alert">
      <h1>Access was refused</h1>
      <p>{reason}</p>
      <p>Reload the page to sign in again.</p>
    </section>
  );
}

function titleOf({ view, task, handler, id }: Route): string {
  return legible(task ?? id ?? handler ?? SCREENS[view].title);
}

/** Does for a new screen or page what a browser does for a new one: title, scroll position and focus. */
function useArrival(route: Route | undefined) {
  const main = useRef<HTMLElement>(null);
  const hasArrivedBefore = useRef(false);
  useEffect(() => {
    if (!route) return;
    document.title = `${titleOf(route)} · Scheduling`;
    if (hasArrivedBefore.current) {
      scrollTo(0, 0);
      if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
    }
    hasArrivedBefore.current = true;
  }, [route && screenOf(route), route?.page, route?.after]);
  return main;
}
