import { expect, it } from 'vitest';
import { RateLimited, ShouldBeUnique, WithoutOverlapping } from '../../lib/index.js';
import { eventually } from '../support/eventually.js';
import { jobBehaviour } from './behaviour/index.js';
import { usePostgres } from './support/backends.js';
import { byId, gate, queueWith } from './support/queue-app.js';

const backend = usePostgres();

jobBehaviour(backend);

it('keeps apart the lines, rates and claims of one queue name in two schemas', async () => {
  const { opened } = gate();
  const jobs = queueWith(
    backend,
    [
      WithoutOverlapping({ id: byId, ordered: true }),
      RateLimited(1, '1h'),
      ShouldBeUnique({ id: byId, via: 'side' }),
    ],
    { handle: () => opened },
  );

  for (const schema of ['production', 'staging']) {
    const connection = { ...backend.connection, schema, migrate: true };
    const { queue } = await jobs.worker({ queue: { connection } });
    await queue.add('sync', { id: 'a', schema });
  }

  await eventually(() => expect(jobs.started).toHaveLength(2));
});
