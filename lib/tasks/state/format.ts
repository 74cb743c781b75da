import type { CalendarSpec } from '../../calendar/calendar-spec.js';
import type { RecordFormat } from '../../coordination/record-format.js';
import {
  blankState,
  type OpenRun,
  type RunEnd,
  type RunEntry,
  type RunStart,
  type StoredSchedule,
  type TaskState,
} from './task-state.js';
import { stateFromArray } from './version-1.js';

// How states and history entries are stored. Every swap carries a state twice, so it is an array
// of the fields that each run uses, with times as offsets from `claimed`. All else is in a last
// object, which is left out if it is empty. That includes the fields of a later release.

type StateFields = [
  version: 2,
  claimed: number,
  accounted: number,
  countsAfter: number,
  fence: number,
  runs: number,
  ended: number,
  modeSince: number | null,
  health: TaskState['health'],
  noSuccessSince: number | null,
  schedule: ScheduleFields | null,
  open: RunFields[],
  others?: Partial<TaskState>,
];
type ScheduleFields =
  | [key: string, since: number, cron: string, timezone: string]
  | [key: string, since: number, spec: CalendarSpec | null];
type StartFields = [
  owner: string,
  host: string,
  pid: number,
  number: number,
  scheduledAt: number,
  latenessMs: number,
];
type RunFields = [...StartFields, until: number, others?: Partial<OpenRun>];
type EntryFields = [
  version: 2,
  ...StartFields,
  durationMs: number | null,
  others?: { start: Partial<RunStart>; end: RunEnd },
];

export const IN_STATE: ReadonlySet<string> = new Set([
  'v',
  'claimed',
  'accounted',
  'countsAfter',
  'fence',
  'runs',
  'ended',
  'modeSince',
  'health',
  'noSuccessSince',
  'schedule',
  'open',
] satisfies (keyof TaskState)[]);
const IN_RUN = new Set<string>([
  'owner',
  'host',
  'pid',
  'number',
  'scheduledAt',
  'startedAt',
  'until',
] satisfies (keyof OpenRun)[]);
/** A field that has this value is left out. */
const USUAL = new Map<string, unknown>([
  ['mode', 'active'],
  ['status', 'running'],
  ['trigger', 'schedule'],
]);

export const stateFormat = {
  version: 2,
  decode(stored: object) {
    if (!Array.isArray(stored)) return undefined;
    return stored[0] === 1 ? stateFromArray(stored) : decodeState(stored);
  },
} satisfies RecordFormat<TaskState>;

/** `placed` are the fields that have a place in this array, or in one around it. */
export function encodeState(state: TaskState, placed = IN_STATE): StateFields {
  const { claimed, schedule, noSuccessSince } = state;
  const fields: StateFields = [
    2,
    claimed,
    state.accounted - claimed,
    state.countsAfter - claimed,
    // A token is about the time of its grant, in microseconds.
    state.fence - claimed * 1000,
    state.runs,
    state.ended,
    state.modeSince ?? null,
    state.health,
    noSuccessSince === undefined ? null : noSuccessSince - claimed,
    schedule ? encodeSchedule(schedule, claimed) : null,
    state.open.map((run) => encodeRun(run, claimed)),
  ];
  const others = othersOf(state, placed);
  if (others) fields.push(others);
  return fields;
}

export function decodeState(stored: unknown[]): TaskState {
  const [
    ,
    claimed,
    accounted,
    countsAfter,
    fence,
    runs,
    ended,
    modeSince,
    health,
    noSuccessSince,
    schedule,
    open,
    others,
  ] = stored as StateFields;
  const state = blankState();
  state.claimed = claimed;
  state.accounted = claimed + accounted;
  state.countsAfter = claimed + countsAfter;
  state.fence = claimed * 1000 + fence;
  state.runs = runs;
  state.ended = ended;
  state.modeSince = modeSince ?? undefined;
  state.health = health;
  state.noSuccessSince = noSuccessSince === null ? undefined : claimed + noSuccessSince;
  state.schedule = schedule ? decodeSchedule(schedule, claimed) : undefined;
  state.open = open.map((run) => decodeRun(run, claimed));
  return Object.assign(state, others);
}

/** `run` may be an open run, of which only the start is kept. */
export function encodeEntry(run: RunStart, end: RunEnd): EntryFields {
  const { owner, host, pid, number, scheduledAt, startedAt, id, trigger, gaps, interruptions } =
    run;
  const { status, durationMs = null, output, hadLostLock } = end;
  const fields: EntryFields = [
    2,
    owner,
    host,
    pid,
    number,
    scheduledAt,
    startedAt - scheduledAt,
    durationMs,
  ];
  const isUsual =
    trigger === 'schedule' &&
    status === 'succeeded' &&
    !(id ?? gaps ?? hadLostLock) &&
    output === undefined;
  if (!isUsual) fields.push({ start: { id, trigger, gaps, interruptions }, end });
  return fields;
}

export function decodeEntry(stored: unknown[]): RunEntry {
  const [, owner, host, pid, number, scheduledAt, latenessMs, durationMs, others] =
    stored as EntryFields;
  const startedAt = scheduledAt + latenessMs;
  return {
    v: 2,
    start: {
      owner,
      host,
      pid,
      number,
      scheduledAt,
      startedAt,
      trigger: 'schedule',
      ...others?.start,
    },
    end: others?.end ?? { status: 'succeeded', durationMs: durationMs ?? undefined },
  };
}

function encodeSchedule({ key, since, spec }: StoredSchedule, base: number): ScheduleFields {
  const isPlainCron = spec && 'cron' in spec && Object.keys(spec).length === 2;
  return isPlainCron
    ? [key, since - base, spec.cron, spec.timezone]
    : [key, since - base, spec ?? null];
}

function decodeSchedule(
  [key, since, spec, timezone]: ScheduleFields,
  base: number,
): StoredSchedule {
  const whole = typeof spec === 'string' ? { cron: spec, timezone: timezone! } : spec;
  return { key, spec: whole ?? undefined, since: base + since };
}

function encodeRun(run: OpenRun, base: number): RunFields {
  const { owner, host, pid, number, scheduledAt, startedAt, until } = run;
  const fields: RunFields = [
    owner,
    host,
    pid,
    number,
    scheduledAt - base,
    startedAt - scheduledAt,
    until - base,
  ];
  const others = othersOf(run, IN_RUN);
  if (others) fields.push(others);
  return fields;
}

function decodeRun(fields: RunFields, base: number): OpenRun {
  const [owner, host, pid, number, offset, latenessMs, until, others] = fields;
  const scheduledAt = base + offset;
  const run: OpenRun = {
    owner,
    host,
    pid,
    number,
    scheduledAt,
    startedAt: scheduledAt + latenessMs,
    trigger: 'schedule',
    status: 'running',
    until: base + until,
  };
  return Object.assign(run, others);
}

/** The fields that have no place in the array, if any of them has something to say. */
function othersOf<T extends object>(value: T, placed: ReadonlySet<string>): Partial<T> | undefined {
  let others: Partial<T> | undefined;
  for (const field in value) {
    const item = value[field];
    if (item === undefined || placed.has(field) || item === USUAL.get(field)) continue;
    others ??= {};
    others[field] = item;
  }
  return others;
}
