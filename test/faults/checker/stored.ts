import { type Entry, type EntryOf, ofType } from '../history.js';
import type { StoredStart, Times } from '../stored-edits.js';
import { byKey, groupBy, type Run } from './runs.js';

type Evidence = { history: Entry[]; runs: Run[] };
type StoredRun = Run & { stored: StoredStart };

/** A token is the store's time of the grant in microseconds, as a replica estimated it. */
const ESTIMATE_MS = 5;
/** A timer's first start and its resumptions. */
const MOST_STARTS = 4;

const storedIn = (runs: Run[]) => runs.filter((run): run is StoredRun => run.stored !== undefined);
const claimedAt = (run: Run) => run.token! / 1000;
const labelOf = ({ key, stored }: StoredRun) =>
  `${key} v${stored.version} for ${stored.scheduledAt}`;

function editsIn(history: Entry[], step: 'asked' | 'done') {
  return byKey(ofType(history, 'edit').filter((edit) => edit.step === step));
}

function hasInstant({ at, periodMs, startAt }: Times, instant: number) {
  return periodMs ? instant >= startAt! && (instant - startAt!) % periodMs === 0 : instant === at;
}

/** A run that is resumed keeps its instant, and gets the data of the version then in force. */
export function ranOldVersion({ history, runs }: Evidence) {
  const [asked, done] = [editsIn(history, 'asked'), editsIn(history, 'done')];
  return storedIn(runs).flatMap((run) => {
    const { version, scheduledAt, resumed } = run.stored;
    const replacedAt = done.get(run.key)?.[version]?.storeTime ?? Infinity;
    if (claimedAt(run) > replacedAt + ESTIMATE_MS) {
      return `${labelOf(run)} was claimed after its edit`;
    }
    const isOwn = resumed > 0 || hasInstant(asked.get(run.key)![version - 1].times, scheduledAt);
    return isOwn ? [] : `${labelOf(run)} is no occurrence of that version`;
  });
}

export function storedStartedWrongly({ runs }: Evidence) {
  const stored = storedIn(runs);
  const starts = groupBy(
    stored,
    ({ key, stored }) => `${key} ${stored.scheduledAt} ${stored.resumed}`,
  );
  return [
    ...[...starts.values()].flatMap((same) =>
      same.slice(1).map((run) => `${labelOf(run)} started twice`),
    ),
    ...stored
      .filter((run) => claimedAt(run) < run.stored.scheduledAt - ESTIMATE_MS)
      .map((run) => `${labelOf(run)} started early`),
  ];
}

/** The last version of a timer finishes or is given up, and that of a period runs after the last fault. */
export function storedLeftUndone({ history, runs }: Evidence) {
  const healedAt = ofType(history, 'healed')[0]?.at ?? Infinity;
  const [runsOf, givenUp] = [byKey(storedIn(runs)), byKey(ofType(history, 'gave-up'))];
  const isDone = ({ key, version, times: { at, periodMs } }: EntryOf<'edit'>) => {
    const own = runsOf.get(key) ?? [];
    if (periodMs) return own.some((run) => run.at > healedAt && run.stored.version === version);
    const starts = own.filter(({ stored }) => stored.scheduledAt === at);
    return (
      at === undefined ||
      starts.some(
        ({ end, stored }) => (end && !end.signal) || stored.resumed === MOST_STARTS - 1,
      ) ||
      givenUp.get(key)?.some(({ scheduledAt }) => scheduledAt === at)
    );
  };
  return [...editsIn(history, 'asked').values()]
    .map((edits) => edits.at(-1)!)
    .filter((edit) => !isDone(edit))
    .map(
      ({ key, version, times }) => `${key} v${version} ${JSON.stringify(times)} was left undone`,
    );
}

export function storedFigures({ history, runs }: Evidence) {
  const stored = storedIn(runs);
  const runsOf = byKey(stored);
  const edits = [...editsIn(history, 'done').values()].flat();
  const isInRun = ({ key, at }: EntryOf<'edit'>) =>
    runsOf.get(key)?.some((run) => run.at < at && at < (run.end?.at ?? 0));
  return {
    'stored schedules, runs': stored.length,
    'stored schedules, resumptions': stored.filter((run) => run.stored.resumed > 0).length,
    'stored schedules, edits': edits.length,
    'stored schedules, edits during a run': edits.filter(isInRun).length,
  };
}
