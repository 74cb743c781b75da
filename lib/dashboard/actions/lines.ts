import type { JobLines } from '../../steering/job-lines.js';
import { counted } from '../../support/text.js';
import type { LineActionName, Outcome } from '../api-types.js';
import { Refusal } from '../http/reply.js';

type Action = (query: URLSearchParams) => Promise<Outcome>;

export function createLineActions(lines: JobLines): Record<LineActionName, Action> {
  const onLine =
    (act: (queue: string, id: string, query: URLSearchParams) => Promise<Outcome>): Action =>
    (query) =>
      act(query.get('queue') ?? '', query.get('id') ?? '', query);

  return {
    'pause-line': onLine(async (queue, id) =>
      outcome(await lines.pause(queue, id), `Paused "${id}".`, `"${id}" is paused already.`),
    ),
    'resume-line': onLine(async (queue, id) =>
      outcome(await lines.resume(queue, id), `Resumed "${id}".`, `"${id}" is not paused.`),
    ),
    'reset-line': onLine(async (queue, id) =>
      outcome(
        await lines.reset(queue, id),
        `Reset "${id}".`,
        `No breaker or RetryAfter holds "${id}".`,
      ),
    ),
    'purge-line': onLine(async (queue, id) => {
      const count = await lines.purge(queue, id);
      return { ok: true, message: `Removed ${counted(count, 'job')} of "${id}".` };
    }),
    'skip-job': onLine(async (queue, id, query) => {
      const jobId = query.get('job');
      if (!jobId) throw new Refusal(400, '"job" must name the job that is to be skipped.');
      const refusal = `Job ${jobId} is running, has ended or is no longer first.`;
      return outcome(await lines.skip(queue, id, { jobId }), `Skipped job ${jobId}.`, refusal);
    }),
  };
}

function outcome(hasChanged: boolean, done: string, refusal: string): Outcome {
  return { ok: hasChanged, message: hasChanged ? done : `${refusal} Nothing changed.` };
}
