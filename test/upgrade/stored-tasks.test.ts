import { beforeAll, describe, expect, it } from 'vitest';
import * as library from '../../lib/index.js';
import { groupBy } from '../faults/checker/runs.js';
import { fixture, RELEASES } from './fixtures.js';
import { liveAnHour, open, type StoreData } from './tasks-app.js';

const mapValues = (object: object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const byTask = (items) =>
  Object.fromEntries(groupBy(items, ({ name, id }) => `${name}/${id ?? ''}`));

// The release that stored the data also opened it, and this one must make the same of it.
describe.each(RELEASES)('the tasks that %s stored', (release) => {
  const expected = JSON.parse(fixture(release, 'tasks-opened.json'));
  // Days are calendar days now, so the fixed period that 0.2 stored for '14d' is shown in hours.
  if (release === '0.2') expected.rows['digest/fortnightly'].every = '336h';
  let opened;
  beforeAll(async () => {
    opened = await open(library, release, JSON.parse(fixture(release, 'tasks.json')));
  });

  it('have the same rows, with their pauses, locks and failures', () => {
    // The words for a schedule may improve. A next run needs a live replica, of which 0.1 left no sign.
    const factsOf = ({ schedule: _, nextRunAt, ...row }) =>
      release === '0.1' ? row : { ...row, nextRunAt };

    expect(opened.rows).toMatchObject(mapValues(expected.rows, factsOf));
    expect(opened.switches).toEqual({ paused: true, inMaintenance: true });
    expect(opened.rows.paused.paused).toBe(true);
    expect(opened.rows.dies.running).toBe(true);
    expect(opened.rows.failing.overdueSince).toBe('2027-03-01T12:00:00.000Z');
  });

  it('have the same history, with every kind of row', () => {
    const kinds = opened.histories['every-outcome'].map(({ reason, status }) => reason ?? status);

    expect(opened.histories).toMatchObject(expected.histories);
    expect(new Set(kinds)).toEqual(
      new Set(['succeeded', 'failed', 'overlap', 'abandoned', 'missed', 'filter', 'paused']),
    );
    expect(opened.histories['long-history']).toHaveLength(
      expected.histories['long-history'].length,
    );
  });

  it('go on where they were, with no run repeated or lost', () => {
    const withoutTokens = (runs) => byTask(runs.map(({ fencingToken: _, ...run }) => run));

    expect(withoutTokens(opened.runs)).toMatchObject(withoutTokens(expected.runs));
    expect(opened.runs).toHaveLength(expected.runs.length);
    expect(opened.laterOutcomes.toSorted()).toEqual(expected.laterOutcomes.toSorted());
  });

  it('report each run that died, and nothing as unreadable', () => {
    expect(byTask(opened.errors)).toEqual(byTask(expected.errors));
    expect(opened.errors).toContainEqual({ name: 'dies', code: 'RUN_ABANDONED' });
  });

  it('keep a lock until its lease is over', () => {
    expect(opened.isLockHeld).toBe(true);
    expect(opened.lockToken).toBeGreaterThanOrEqual(expected.lockToken);
  });
});

describe('a replica of 0.2, during a rolling deploy', () => {
  const theirs: StoreData = JSON.parse(fixture('0.2', 'tasks.json'));
  let ours: StoreData;
  beforeAll(async () => void (ours = await liveAnHour(library, '0.2')));

  /** The format versions that each kind of record or entry has. */
  function versionsIn({ records, collections }: StoreData) {
    const entries = Object.entries(collections).flatMap(([name, all]) =>
      Object.values(all).map((entry) => [name, entry] as const),
    );
    const kinds = groupBy([...Object.entries(records), ...entries], ([key]) => key.split(':')[2]);
    return mapValues(Object.fromEntries(kinds), (all) => {
      const values = all.map(([, { value }]) => JSON.parse(value));
      return [...new Set(values.map((value) => value[0] ?? value.v))].sort();
    });
  }

  it('finds each kind of record in the version that it writes itself', () => {
    expect(versionsIn(ours)).toMatchObject(versionsIn(theirs));
    expect(versionsIn(ours)).toMatchObject({ task: [2], run: [1, 2], stored: [2] });
  });

  it('finds a task’s claims, counts and schedule where it keeps them itself', () => {
    const tasksIn = ({ records }: StoreData) =>
      Object.entries(records)
        .filter(([key]) => key.startsWith('scheduling:shop:task:frequency-'))
        .map(([key, { value }]) => [key, JSON.parse(value).slice(0, 12)]);

    expect(tasksIn(ours)).toEqual(tasksIn(theirs));
    expect(tasksIn(ours)).toHaveLength(14);
  });
});
