import { describe, expect, it } from 'vitest';
import { DebounceFor, dispatchOutcome } from '../../../lib/index.js';
import { eventually } from '../../support/eventually.js';
import {
  byId,
  drained,
  dueAt,
  gate,
  queueWith,
  unfinished,
  useDate,
} from '../support/queue-app.js';

const MINUTE = 60_000;
const versions = (payloads) => payloads.map(({ version }) => version);
const send = (queue, version, options?) => queue.add('reindex', { id: 1, version }, options);
const stored = async (queue) => versions((await unfinished(queue)).map((job) => job.data)).sort();

export function debounceBehaviour(backend, via) {
  const debounced = (wait, options?, setup?) =>
    queueWith(backend, [DebounceFor(wait, { id: byId, via, ...options })], setup);

  function failingFirstPayload() {
    const hold = gate();
    const handle = async ({ data }) => {
      await hold.opened;
      if (data.version === 0) throw new Error('no');
    };
    return { hold, jobs: debounced('20ms', {}, { handle }) };
  }

  describe('@DebounceFor', () => {
    it('runs a burst from several apps once, with its last payload', async () => {
      const jobs = debounced('1h');
      const apps = [await jobs.worker(), await jobs.producer({ namespace: 'another-app' })];
      const sent = [];
      for (const version of [0, 1, 2, 3, 4]) {
        sent.push(await send(apps[version % 2].queue, version));
      }

      expect(await stored(apps[0].queue)).toEqual([4]);
      expect(jobs.debounced).toEqual(
        sent
          .slice(0, 4)
          .map((job) => ({ queue: jobs.name, name: 'reindex', id: '1', jobId: job.id })),
      );
      await sent[4].promote();
      await drained(apps[0].queue);
      expect(versions(jobs.started)).toEqual([4]);
    });

    it('merges the dispatches of one turn, and reports each', async () => {
      const jobs = debounced('1h');
      const { queue } = await jobs.producer();

      const sent = await Promise.all([0, 1, 2].map((version) => send(queue, version)));

      expect(sent.map(dispatchOutcome)).toEqual(['superseded', 'superseded', 'queued']);
      expect(versions(sent.map((job) => job.data))).toEqual([0, 1, 2]);
      expect(await sent[0].getState()).toBe('delayed');
      expect(jobs.debounced).toHaveLength(2);
      expect(await stored(queue)).toEqual([2]);
    });

    it('keeps the earlier payload when the later one is refused', async () => {
      const { queue } = await debounced('1h').producer();
      const refused = () => expect(send(queue, 9, { priority: 0.5 })).rejects.toThrow(/Priority/);

      await Promise.all([send(queue, 1), refused()]);
      await refused();
      expect(await stored(queue)).toEqual([1]);

      await send(queue, 2);
      expect(await stored(queue)).toEqual([2]);
    });

    it('falls due at the earlier of the last wait and maxWait', async () => {
      const date = useDate();
      const jobs = debounced('2s', { maxWait: '3s' });
      const apps = [await jobs.producer(), await jobs.producer()];
      const dueAfter = async (elapsed, { queue }) => {
        date.setElapsed(elapsed);
        const { id } = await send(queue, elapsed);
        return dueAt(await queue.getJob(id)) - date.start;
      };

      expect(await dueAfter(0, apps[0])).toBe(2000);
      expect(await dueAfter(500, apps[0])).toBe(2500);
      expect(await dueAfter(1900, apps[1])).toBe(3000);
      expect(await dueAfter(2000, apps[0])).toBe(3000);
    });

    it('gives a steady stream a run at each maxWait', async () => {
      const date = useDate();
      const { queue } = await debounced('1m', { maxWait: '1h' }).producer();
      for (let elapsed = 0; elapsed < 120 * MINUTE; elapsed += MINUTE / 2) {
        date.setElapsed(elapsed);
        await send(queue, elapsed);
      }

      const due = (await unfinished(queue)).map((job) => (dueAt(job) - date.start) / MINUTE);
      expect(due.sort((a, b) => a - b)).toEqual([60, 120]);
    });

    it('begins a new burst after its job was removed', async () => {
      const date = useDate();
      const jobs = debounced('2s', { maxWait: '3s' });
      const { queue } = await jobs.producer();
      await send(queue, 0);
      await queue.drain(true);

      date.setElapsed(1900);
      await send(queue, 1);

      expect((await unfinished(queue)).map(dueAt)).toEqual([date.start + 3900]);
      expect(jobs.debounced).toEqual([]);
    });

    it('reports nothing for a job that another app removed a moment ago', async () => {
      useDate();
      const jobs = debounced('2s');
      const [{ queue }, { queue: admin }] = [await jobs.producer(), await jobs.producer()];
      await admin.remove((await send(queue, 0)).id);

      await send(queue, 1);

      expect(jobs.debounced).toEqual([]);
    });

    it('keeps maxWait while several apps dispatch at once', async () => {
      const date = useDate();
      const jobs = debounced('2s', { maxWait: '3s' });
      const apps = [await jobs.producer(), await jobs.producer(), await jobs.producer()];
      for (let elapsed = 0; elapsed < 2900; elapsed += 200) {
        date.setElapsed(elapsed);
        await Promise.all(apps.map(({ queue }) => send(queue, elapsed)));
      }

      const left = await unfinished(apps[0].queue);
      expect(left.map((job) => [job.data.version, dueAt(job) - date.start])).toEqual([
        [2800, 3000],
      ]);
    });

    it("keeps the caller's options, and waits for a delay that is longer than the wait", async () => {
      const { queue } = await debounced('1m').producer();
      await send(queue, 0, { delay: 5 });
      expect((await unfinished(queue))[0].opts.delay).toBe(MINUTE);

      await send(queue, 1, { delay: 5 * MINUTE, priority: 7, attempts: 3 });

      const [job] = await unfinished(queue);
      expect(job.opts).toMatchObject({ delay: 5 * MINUTE, priority: 7, attempts: 3 });
    });

    it('follows a running job with exactly one more, never beside it', async () => {
      const hold = gate();
      const jobs = debounced('20ms', {}, { handle: () => hold.opened });
      const { queue } = await jobs.worker();
      await jobs.worker();
      await send(queue, 0);
      await eventually(() => expect(jobs.started).toHaveLength(1));

      const { id } = (await Promise.all([1, 2, 3].map((version) => send(queue, version)))).at(-1);
      // A job has no delay of its own once it has come up.
      await eventually(async () => expect((await queue.getJob(id)).delay).toBeFalsy());
      expect(versions(jobs.started)).toEqual([0]);
      hold.open();
      await drained(queue);

      expect(versions(jobs.started)).toEqual([0, 3]);
    });

    it('neither loses the last payload, piles up nor starves under a backlog', async () => {
      const date = useDate(Date.now() - 60 * MINUTE);
      const jobs = debounced('1s', {}, { worker: { concurrency: 1 } });
      const { queue } = await jobs.producer();
      const first = await send(queue, 0);
      await first.promote();
      for (let version = 1; version <= 9; version++) {
        date.setElapsed(version * MINUTE);
        await send(queue, version);
      }
      expect(await stored(queue)).toEqual([0, 9]);
      expect(await first.getState()).toBe('waiting');
      expect(jobs.debounced).toHaveLength(8);

      date.setElapsed(60 * MINUTE);
      await jobs.worker();
      await drained(queue);

      expect(versions(jobs.started)).toEqual([0, 9]);
    });

    it('never retries an older payload after a newer one', async () => {
      const { jobs, hold } = failingFirstPayload();
      const { queue } = await jobs.worker();
      const older = await send(queue, 0, { attempts: 2, backoff: 60 * MINUTE });
      await eventually(() => expect(jobs.started).toHaveLength(1));
      const newer = await send(queue, 1, { delay: 60 * MINUTE });
      hold.open();
      await eventually(() => expect(jobs.failed).toHaveLength(1));

      await newer.promote();
      await drained(queue);

      expect(versions(jobs.started)).toEqual([0, 1]);
      expect(jobs.debounced).toMatchObject([{ jobId: older.id }]);
    });

    it('takes out, unrun and not as a success, an older payload that comes back', async () => {
      const { jobs, hold } = failingFirstPayload();
      const { queue } = await jobs.worker();
      const older = await send(queue, 0);
      await eventually(() => expect(jobs.started).toHaveLength(1));
      await send(queue, 1, { removeOnComplete: true });
      hold.open();
      await drained(queue);

      await older.retry();
      await eventually(() => expect(jobs.debounced).toMatchObject([{ jobId: older.id }]));

      expect(versions(jobs.started)).toEqual([0, 1]);
      expect(await older.getState()).toBe('unknown');
    });

    it('runs the last payload of a producer whose clock is a day behind', async () => {
      const jobs = debounced('20ms');
      const { queue } = await jobs.worker();
      await send(queue, 0);
      await drained(queue);

      const date = useDate(Date.now() - 24 * 60 * MINUTE);
      await send(queue, 1);
      date.setElapsed(25 * 60 * MINUTE);
      await drained(queue);

      expect(versions(jobs.started)).toEqual([0, 1]);
    });
  });
}
